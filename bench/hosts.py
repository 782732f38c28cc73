"""Two hosts on one machine: network namespaces joined by a link of limited rate. Needs root."""

import contextlib
import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ON_HOSTS = Path(__file__).resolve().parents[1] / "launch" / "on-hosts.sh"
FIRST_ADDRESS = "10.77.0.1"

# Stands in for ssh. A host's address ends in its number.
AGENT = """#!/bin/bash
cores=({cores}) host=${{1##*.}}
shift
exec ip netns exec "{prefix}$host" taskset -c "${{cores[host - 1]}}" unshare --uts sh -c "hostname host$host; $*"
"""


def run(*words: str) -> str:
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


@dataclass
class Hosts:
    """Each host has one core."""

    folder: Path
    prefix: str
    cores: list[int]

    def command(self, relix: Path, *args: object) -> list[str]:
        """Starts relix on both hosts, from the first."""
        settings = {
            "plm_rsh_agent": self.folder / "agent",
            "plm_ssh_agent": self.folder / "agent",
            "pml": "ob1",
            "btl": "tcp,self",
            "oob_tcp_if_include": "v0",
            "btl_tcp_if_include": "v0",
        }
        variables = [f"{family}_MCA_{key}={value}" for key, value in settings.items() for family in ["OMPI", "PRTE"]]
        variables += ["OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1", f"RELIX={relix}"]
        return self.on(1, "env", *variables, ON_HOSTS, self.folder / "hosts", *args)

    def on(self, host: int, *words: object) -> list[str]:
        """Starts a program on host 1 or 2."""
        inside = ["ip", "netns", "exec", f"{self.prefix}{host}", "taskset", "-c", self.cores[host - 1]]
        named = ["unshare", "--uts", "sh", "-c", f'hostname host{host}; exec "$@"', "sh"]
        return list(map(str, [*inside, *named, *words]))

    def set_ranks(self, each: int) -> None:
        (self.folder / "hosts").write_text(f"10.77.0.1 slots={each}\n10.77.0.2 slots={each}\n")

    def set_link(self, state: str) -> None:
        run("ip", "-n", f"{self.prefix}2", "link", "set", "v0", state)

    def processes(self) -> list[int]:
        return [int(pid) for host in "12" for pid in run("ip", "netns", "pids", self.prefix + host).split()]

    def end_processes(self) -> None:
        for pid in self.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


@contextlib.contextmanager
def two_hosts(rate: str = "1gbit") -> Iterator[Hosts]:
    cores = sorted(os.sched_getaffinity(0))
    with contextlib.ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        hosts = Hosts(folder, f"relix-{os.getpid()}-", [cores[0], cores[-1]])
        first, second = names = [hosts.prefix + host for host in "12"]
        for name in names:
            run("ip", "netns", "add", name)
            cleanup.callback(run, "ip", "netns", "delete", name)
        cleanup.callback(hosts.end_processes)
        run("ip", "-n", first, "link", "add", "v0", "type", "veth", "peer", "name", "v0", "netns", second)
        for number, name in enumerate(names, 1):
            run("ip", "-n", name, "address", "add", f"10.77.0.{number}/24", "dev", "v0")
            for link in ["lo", "v0"]:
                run("ip", "-n", name, "link", "set", link, "up")
            run("tc", "-n", name, *f"qdisc add dev v0 root tbf rate {rate} burst 256kb latency 20ms".split())
        hosts.set_ranks(1)
        (folder / "agent").write_text(AGENT.format(cores=" ".join(map(str, hosts.cores)), prefix=hosts.prefix))
        (folder / "agent").chmod(0o755)
        yield hosts
