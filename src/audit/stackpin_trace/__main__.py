"""Reads a line of JSON and then the packed sources, and prints one line. See import_trace.cpp."""

import gc
import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# Under -I the folder of these packages is not on the path.
sys.path.insert(0, str(Path(__file__).parent.parent))

from stackpin_trace.roots import Tracer
from stackpin_trace.site_packages import Site

# Syntax trees have no cycles, and looking for some doubles the time.
gc.disable()
# Imports nest a hundred deep, and each takes a few dozen frames here.
sys.setrecursionlimit(50_000)
threading.stack_size(512 << 20)
site = Site(json.loads(sys.stdin.buffer.readline()), sys.stdin.buffer)
with ThreadPoolExecutor() as pool:
    print(json.dumps(pool.submit(Tracer(site).run).result(), sort_keys=True))
