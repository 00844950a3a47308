"""A real S3 server on loopback, and a relay in front of it that can delay and count the requests."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import botocore.config
import botocore.exceptions
import botocore.session
from servers import free_port, listens, program, running

KEY, SECRET = "curator", "wJalr-never-to-be-shown"


class SeaweedFS:
    def __init__(self, folder):
        self._folder, self._stack, self.port = folder, ExitStack(), free_port()
        user = {"name": KEY, "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
        ports = [f"-{part}.port{kind}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")]
        self._command = [
            *(program("weed"), "server", "-s3", f"-dir={folder}", f"-s3.config={folder / 's3.json'}"),
            *("-ip=127.0.0.1", "-master.telemetry=false", "-master.peers=none", "-s3.port.iceberg=0"),
            *("-master.volumeSizeLimitMB=256", "-volume.max=64", "-volume.preStopSeconds=0"),
            f"-s3.port={self.port}",
            *(f"{option}={free_port()}" for option in [*ports, "-s3.port.grpc"]),
        ]
        self.client = botocore.session.Session().create_client(
            "s3",
            "us-east-1",
            endpoint_url=f"http://127.0.0.1:{self.port}",
            aws_access_key_id=KEY,
            aws_secret_access_key=SECRET,
            config=botocore.config.Config(retries={"total_max_attempts": 6}),  # A new bucket fails at first.
        )

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        self.client.close()

    def start(self):
        self._process = self._stack.enter_context(running(self._command, self._answers, cwd=self._folder))

    def _answers(self):
        with suppress(botocore.exceptions.ClientError, botocore.exceptions.BotoCoreError):
            if listens(self.port):  # It listens before it has anywhere to keep an object.
                self.upload("probe", {"a": b"a"})
                return self.client.get_object(Bucket="probe", Key="a")["Body"].read() == b"a"
        return False

    def kill(self):
        self._process.kill()
        self._stack.close()

    def upload(self, bucket, objects):
        with suppress(
            self.client.exceptions.BucketAlreadyOwnedByYou, self.client.exceptions.BucketAlreadyExists
        ):
            self.client.create_bucket(Bucket=bucket)
        with ThreadPoolExecutor(4) as threads:
            list(
                threads.map(
                    lambda key: self.client.put_object(Bucket=bucket, Key=key, Body=objects[key]), objects
                )
            )


def settings(port, folder):
    """The usual ones. Those of whoever runs the tests must not count, and no cloud is asked for any."""
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(folder / "none"),
        "AWS_SHARED_CREDENTIALS_FILE": str(folder / "none"),
        "NO_PROXY": "127.0.0.1",
    }


class Relay:
    def __init__(self, target, delay):
        self.port, self._target, self._delay = free_port(), target, delay
        self.requests, self.bytes = [], 0
        """The first line of each request, and the size of all answers."""

    async def serve(self, client_in, client_out):
        with suppress(OSError):
            server_in, server_out = await asyncio.open_connection("127.0.0.1", self._target)
            await asyncio.gather(
                self._pass(client_in, server_out, True), self._pass(server_in, client_out, False)
            )
        client_out.close()

    async def _pass(self, reader, writer, is_request):
        try:
            while data := await reader.read(2**20):
                if is_request:
                    self.requests.append(data.partition(b"\r\n")[0].decode())
                    await asyncio.sleep(self._delay)
                else:
                    self.bytes += len(data)
                writer.write(data)
                await writer.drain()
        finally:
            writer.close()


@contextmanager
def relay(target, delay=0.0):
    found, started, stop = Relay(target, delay), threading.Event(), threading.Event()

    async def main():
        server = await asyncio.start_server(found.serve, "127.0.0.1", found.port)
        started.set()
        await asyncio.to_thread(stop.wait)
        server.close()

    thread = threading.Thread(target=asyncio.run, args=[main()])
    thread.start()
    started.wait()
    try:
        yield found
    finally:
        stop.set()
        thread.join()
