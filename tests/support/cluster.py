"""A deployment on a Redis Cluster."""

from contextlib import contextmanager
from types import SimpleNamespace

from loadtest.drills.audit import SHARED_TOKEN
from loadtest.redises import cluster, make_certificate
from loadtest.servers import Server
from rankvane.private_files import write_privately


@contextmanager
def clustered(folder):
    """Two servers, each with a learner, that share a cluster and an archive."""
    with cluster(certificate=make_certificate(folder)) as redis:
        options = "--redis", redis.url, "--archive", str(folder / "archive"), "--workers", "1"
        with (
            Server(*options, folder=folder, environment=SHARED_TOKEN) as one,
            Server(*options, environment=SHARED_TOKEN) as other,
        ):
            write_privately(folder / "operator-token", one.token)
            one.defaults, one.redis = {"shards": 3}, redis.client
            yield SimpleNamespace(redis=redis, server=one, other=other)
            assert "Traceback" not in one.log_file.read_text() + other.log_file.read_text()
