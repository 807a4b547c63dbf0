import os
import subprocess
import sys


def test_reading_a_video_leaves_nothing_in_a_new_home_folder(tmp_path):
    inherited = {name: value for name, value in os.environ.items() if not name.endswith("_TELEMETRY")}
    inherited = {name: value for name, value in inherited.items() if not name.startswith(("XDG_", "CI"))}
    done = subprocess.run(
        [sys.executable, "-m", "lipread", "demo"],
        env={**inherited, "HOME": str(tmp_path)},
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stdout.strip() == "set green with m four please"
    assert list(tmp_path.iterdir()) == []
