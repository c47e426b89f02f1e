"""A real Slurm of one node on loopback, with two stand-in GPUs. Its daemons need root."""

import os
import socket
import subprocess
from contextlib import ExitStack, contextmanager

from tests.support.sites import eventually

_SETTINGS = {
    "ClusterName": "syncbot",
    "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
    "SlurmUser": "root",
    "AuthType": "auth/munge",
    "ProctrackType": "proctrack/linuxproc",
    "TaskPlugin": "task/none",
    "MpiDefault": "none",
    "MailProg": "/bin/true",
    "SelectType": "select/cons_tres",
    "SelectTypeParameters": "CR_CPU",
    "SlurmdParameters": "config_overrides",
    "SchedulerParameters": "batch_sched_delay=0,sched_min_interval=0,sched_interval=1",
    "KillWait": "5",
    "ReturnToService": "2",
    "GresTypes": "gpu",
}


class Cluster:
    def __init__(self, config):
        self.environ = {"SLURM_CONF": str(config), "PATH": f"{os.environ['PATH']}:/usr/sbin"}

    def ask(self, *argv):
        return subprocess.run(argv, env=self.environ, capture_output=True, text=True, timeout=60).stdout.strip()

    def jobs(self, states="PENDING,RUNNING,COMPLETING"):
        return self.ask("squeue", "--noheader", "--format=%i", f"--states={states}").split()


@contextmanager
def cluster(folder):
    node = socket.gethostname().partition(".")[0]
    controller_port, node_port = _free_ports(2)
    for name in ("state", "spool"):
        (folder / name).mkdir()
    settings = _SETTINGS | {
        "SlurmctldHost": f"{node}(127.0.0.1)",
        "SlurmctldPort": controller_port,
        "SlurmdPort": node_port,
        "AuthInfo": f"socket={folder}/munge.sock",
        "StateSaveLocation": folder / "state",
        "SlurmdSpoolDir": folder / "spool",
        "SlurmctldPidFile": folder / "slurmctld.pid",
        "SlurmdPidFile": folder / "slurmd.pid",
        "NodeName": f"{node} NodeAddr=127.0.0.1 CPUs=4 Gres=gpu:fake:2",
        "PartitionName": f"main Nodes={node} Default=YES State=UP\nPartitionName=closed Nodes={node} State=DOWN",
    }
    (folder / "slurm.conf").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    # Slurm wants a device file for each GPU, and never opens it.
    for index, device in enumerate(("/dev/null", "/dev/zero")):
        (folder / f"gpu{index}").symlink_to(device)
    (folder / "gres.conf").write_text(f"Name=gpu Type=fake File={folder}/gpu[0-1]\n")
    (folder / "munge.key").write_bytes(os.urandom(128))
    (folder / "munge.key").chmod(0o400)
    started = Cluster(folder / "slurm.conf")
    files = [f"--{option}={folder}/munge.{end}" for option, end in _MUNGE_FILES.items()]
    with ExitStack() as daemons:
        daemons.enter_context(_daemon(["munged", "--foreground", "--force", *files], started, folder))
        assert eventually((folder / "munge.sock").exists), (folder / "munged.log").read_text()
        for name in ("slurmctld", "slurmd"):
            daemons.enter_context(_daemon([name, "-D"], started, folder))
        is_up = eventually(lambda: started.ask("sinfo", "--noheader", "--format=%t") == "idle")
        assert is_up, [path.read_text() for path in folder.glob("*.log")]
        try:
            yield started
        finally:
            started.ask("scancel", "--user=root")
            eventually(lambda: not started.jobs())


_MUNGE_FILES = {"key-file": "key", "socket": "sock", "pid-file": "pid", "seed-file": "seed"}


@contextmanager
def _daemon(argv, started, folder):
    with (folder / f"{argv[0]}.log").open("wb") as log:
        process = subprocess.Popen(argv, env=started.environ, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    try:
        yield
    finally:
        process.terminate()
        try:
            process.wait(20)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def _free_ports(count):
    with ExitStack() as open_sockets:
        sockets = [open_sockets.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in sockets]
