import subprocess
import sys


def test_the_training_loop_needs_no_video_decoder():
    code = "import sys, lipread.training.train; print({'av', 'ai_edge_litert'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
