"""How `make test` comes by a browser."""

import sys

from support.browser import provide


def test_each_way_is_tried_until_a_browser_starts(tmp_path):
    def making(name):
        return [sys.executable, "-c", "import sys; open(sys.argv[1], 'w')", str(tmp_path / name)]

    failing, missing = [sys.executable, "-c", "exit(1)"], [str(tmp_path / "no such installer")]
    useless = [[failing, making("after a failure")], [missing], [making("one that cannot start")]]
    assert not provide(useless, (tmp_path / "browser").exists)
    assert provide([*useless, [making("browser")], [making("a second")]], (tmp_path / "browser").exists)
    assert provide([[making("a needless one")]], (tmp_path / "browser").exists)
    assert {path.name for path in tmp_path.iterdir()} == {"one that cannot start", "browser"}
