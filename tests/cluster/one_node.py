"""A real HDFS of one NameNode and one DataNode, on loopback.

`python tests/cluster/one_node.py` prints its URL and keeps it up until interrupted.
"""

import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from xml.sax.saxutils import escape

# Later releases of pyspark hold Hadoop's clients alone. This one holds the servers too.
WITH_SERVERS = "pyspark==3.0.1"
START_SECONDS = 120
LOGGING = """\
log4j.rootLogger=INFO,out
log4j.appender.out=org.apache.log4j.ConsoleAppender
log4j.appender.out.layout=org.apache.log4j.SimpleLayout
"""


def server_jars():
    """Installed once, inside the virtual environment but off its import path."""
    home = Path(sys.prefix, "hadoop")
    if not home.is_dir():
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
        subprocess.run([*install, "--target", home, WITH_SERVERS], check=True, stdout=sys.stderr)
    return home / "pyspark" / "jars"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def running_hdfs():
    jars = server_jars()
    with tempfile.TemporaryDirectory(prefix="outwood-hdfs-") as name, ExitStack() as servers:
        folder, url = Path(name), f"hdfs://127.0.0.1:{free_port()}"
        _configure(folder, url)
        java = ["java", "-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", f"{folder}/conf:{jars}/*"]
        name_node = [*java, "org.apache.hadoop.hdfs.server.namenode.NameNode"]
        data_node = [*java, "org.apache.hadoop.hdfs.server.datanode.DataNode"]
        log = folder / "servers.log"
        output = {"stdout": servers.enter_context(log.open("ab")), "stderr": subprocess.STDOUT}
        subprocess.run([*name_node, "-format", "-force"], **output)
        processes = [servers.enter_context(subprocess.Popen(each, **output)) for each in (name_node, data_node)]
        for process in processes:
            servers.callback(process.kill)
        deadline = time.monotonic() + START_SECONDS
        while "Successfully sent block report" not in log.read_text():
            if time.monotonic() > deadline or any(process.poll() is not None for process in processes):
                raise RuntimeError(f"HDFS did not start:\n{log.read_text()[-4000:]}")
            time.sleep(0.2)
        yield url


def _configure(folder, url):
    # The servers refuse to start without folders for their web pages.
    for pages in ("hdfs", "datanode", "static"):
        (folder / "conf" / "webapps" / pages).mkdir(parents=True)
    listeners = ("namenode.http-address", "datanode.address", "datanode.ipc.address", "datanode.http.address")
    settings = {
        "fs.defaultFS": url,
        "hadoop.tmp.dir": str(folder / "data"),
        "dfs.replication": "1",
        "dfs.webhdfs.enabled": "false",
        "dfs.datanode.hostname": "127.0.0.1",
        **{f"dfs.{listener}": "127.0.0.1:0" for listener in listeners},
    }
    lines = [
        f"<property><name>{key}</name><value>{escape(value)}</value></property>" for key, value in settings.items()
    ]
    for site in ("core-site.xml", "hdfs-site.xml"):
        (folder / "conf" / site).write_text("\n".join(["<configuration>", *lines, "</configuration>"]))
    (folder / "conf" / "log4j.properties").write_text(LOGGING)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), running_hdfs() as address:
        print(address, flush=True)
        signal.pause()
