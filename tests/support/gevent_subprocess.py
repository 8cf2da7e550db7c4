"""Running test code in a subprocess that gevent has monkey-patched."""

import subprocess
import sys
import textwrap


def run_under_gevent(code, *arguments):
    """Run `code` with `arguments` in `sys.argv`. Fail on any stderr output, such as a leaked socket."""
    program = f"from gevent import monkey; monkey.patch_all()\n{textwrap.dedent(code)}"
    command = [sys.executable, "-W", "error::ResourceWarning", "-c", program, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, ""), result.stderr
