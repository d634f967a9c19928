"""An S3 server on loopback, and a relay that delays requests or drops connections.

Use them inside `isolation.run`, on Linux. Run as a script, this file is the relay.
"""

import contextlib
import fcntl
import itertools
import json
import os
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import isolation

KEY = SECRET = "dummy"
BUCKET = "data"


def environment(endpoint):
    """What points s3fs at a server, with dummy keys and no other source of credentials."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": "/dev/null",
        "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
    }


@contextlib.contextmanager
def _running(command, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def server(folder):
    """SeaweedFS with an empty bucket. Gives its process, its port, and an s3fs client for it."""
    import s3fs

    folder = Path(folder)
    keys = [{"accessKey": KEY, "secretKey": SECRET}]
    user = {"name": "test", "credentials": keys, "actions": ["Admin", "Read", "List", "Write"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
    names = [
        f"{part}.port{kind}"
        for part in ("s3", "master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    ports = isolation.free_ports(len(names))
    command = [
        *("weed", "server", "-s3", "-dir=.", "-s3.config=s3.json"),
        *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none"),
        *("-s3.port.iceberg=0", "-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"),
        *("-master.volumeSizeLimitMB=1024", "-volume.max=16"),
        *(f"-{name}={port}" for name, port in zip(names, ports, strict=True)),
    ]
    # By default it makes seven volumes, and may pause after the first while uploads time out.
    variables = os.environ | {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
    with (
        open(folder / "log", "w") as log,
        _running(command, cwd=folder, env=variables, stdout=log, stderr=log) as process,
    ):
        client = s3fs.S3FileSystem(
            key=KEY,
            secret=SECRET,
            endpoint_url=f"http://127.0.0.1:{ports[0]}",
            skip_instance_cache=True,
        )
        client.batch_size = 1  # The server drops some of many uploads at once.
        deadline = time.monotonic() + 60
        while True:
            try:
                client.makedirs(BUCKET, exist_ok=True)
                client.pipe(f"{BUCKET}/.ready", b"ready")
                break
            except Exception as error:
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError((folder / "log").read_text()[-3000:]) from error
                time.sleep(0.2)
        yield process, ports[0], client


@contextlib.contextmanager
def relay(port, delay=0.0, drop_every=0, log=os.devnull):
    """Gives the process and the URL of a relay to a loopback port.

    Each request waits `delay` seconds. Every `drop_every`-th answer is cut off. `log` gets a
    line with the size of each piece that the server sends, which `sent` adds up.
    """
    command = [sys.executable, __file__, port, delay, drop_every, log]
    with _running(command, stdout=subprocess.PIPE, text=True) as process:
        yield process, f"http://127.0.0.1:{int(process.stdout.readline())}"


def sent(log):
    return sum(map(int, Path(log).read_text().split()))


def _relay(port, delay, drop_every, log):
    requests = itertools.count(1)

    def upward(client, server, doomed):
        with contextlib.suppress(OSError):
            while request := client.recv(1 << 16):  # A request without a body comes in one piece.
                if drop_every and next(requests) % drop_every == 0:
                    doomed.set()
                time.sleep(delay)
                server.sendall(request)
            server.shutdown(socket.SHUT_RDWR)

    def downward(client):
        doomed = threading.Event()
        # `splice` copies nothing, which leaves the processor to what is being measured.
        source, sink = os.pipe()
        with contextlib.suppress(PermissionError):
            fcntl.fcntl(sink, fcntl.F_SETPIPE_SZ, 1 << 20)
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)) as server:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            threading.Thread(target=upward, args=(client, server, doomed)).start()
            while left := os.splice(server.fileno(), sink, 1 << 20):
                os.write(log, b"%d\n" % left)
                if doomed.is_set():  # The cut falls in the body, if there is one.
                    client.sendall(os.read(source, left)[:-10])
                    break
                while left:
                    left -= os.splice(source, client.fileno(), left)
        with contextlib.suppress(OSError), client:
            client.shutdown(socket.SHUT_RDWR)
        os.close(source)
        os.close(sink)

    with socket.create_server(("127.0.0.1", 0), backlog=256) as listener:
        print(listener.getsockname()[1], flush=True)
        while True:
            threading.Thread(target=downward, args=(listener.accept()[0],)).start()


if __name__ == "__main__":
    log = os.open(sys.argv[4], os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    _relay(int(sys.argv[1]), float(sys.argv[2]), int(sys.argv[3]), log)
