"""Entry point of a media node: `python -m media [NUMBER]`. A host's nodes are numbered from 0."""

from gevent import monkey

monkey.patch_all()  # Must run before any import of the modules that it patches.

import argparse  # noqa: E402
import logging  # noqa: E402
import sys  # noqa: E402

from hub.core import gc_tuning  # noqa: E402

with gc_tuning.suspend_gc():
    from media.server import logging_config
    from media.server.node import MediaNode
    from media.server.sockets import NodeStartupError

parser = argparse.ArgumentParser(prog="python -m media", description="Run a media node.")
parser.add_argument("number", type=int, nargs="?", default=0, help="from 0 to AIHUB_MEDIA_PROCESSES - 1")
number = parser.parse_args().number
logging_config.configure_logging()
try:
    node = MediaNode(number)
except NodeStartupError as error:
    logging.getLogger("media").error("%s", error)
    sys.exit(1)
node.run()
