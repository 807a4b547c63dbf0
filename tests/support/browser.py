"""Finds a Chromium for the page's tests. Run as a script, it also gets one if there is none."""

import os
import shutil
import subprocess
import sys

from playwright.sync_api import Error, sync_playwright

MISSING = (
    "the page's tests need Chromium, Chrome or Edge, and none starts here; "
    "install one, or run: python tests/support/browser.py"
)
PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "microsoft-edge")
# Each is tried in turn, and its commands stop at the first that fails.
SYSTEM_PACKAGES = (
    ("apt-get update -qq", "env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq chromium"),
    ("dnf install -y -q chromium",),
    ("zypper --non-interactive install chromium",),
    ("pacman -S --noconfirm --needed chromium",),
)
INSTALL_LIMIT_S = 600


def launch(playwright, flags=()):
    """The first browser that starts, or None: one on PATH, Playwright's own, or one in its usual place."""
    on_path = [{"executable_path": path} for path in map(shutil.which, PROGRAMS) if path]
    for choice in [*on_path, *({"channel": name} for name in ("chromium", "chrome", "msedge"))]:
        try:
            return playwright.chromium.launch(**choice, args=["--disable-gpu", *flags])
        except Error:
            continue
    return None


def starts():
    with sync_playwright() as playwright:
        return launch(playwright) is not None


def installers():
    yield [[sys.executable, "-m", "playwright", "install", "--no-shell", "chromium"]]
    # Without -n, sudo would wait for a password.
    as_root = [] if hasattr(os, "geteuid") and os.geteuid() == 0 else ["sudo", "-n"]
    for commands in SYSTEM_PACKAGES:
        if shutil.which(commands[0].split()[0]):
            yield [as_root + command.split() for command in commands]


def succeeds(command):
    print(" ".join(command), file=sys.stderr)
    try:
        return subprocess.run(command, stdin=subprocess.DEVNULL, timeout=INSTALL_LIMIT_S).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False


def provide(ways, works):
    """Whether a browser `works`, after as few of these ways to install one as it takes."""
    return works() or any(all(map(succeeds, commands)) and works() for commands in ways)


if __name__ == "__main__" and not provide(installers(), starts):
    print("No browser could be installed, so the page's tests cannot run.", file=sys.stderr)
