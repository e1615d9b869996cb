"""fresh_root.py [GOAL...]: runs the README's commands, or some, as a new user would.

Each command gets its own copy of a minimal Debian 12 root, which has `make` and the checkout. If
the command's comment says that it needs a program, the host's is lent. If the command fails and
advises `apt-get install`, the advice is followed once. Mounts and processes live in namespaces that
end with the command. How to reach packages is taken from the host.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from cache import CHECKOUT, SetupError

SUITE = "bookworm"
PRIVATELY = ["unshare", "--mount", "--pid", "--fork", "--kill-child"]
# The root's own /root stands for the home folder.
HOST_FILES = ["/etc/hosts", "/etc/resolv.conf", "/usr/local/share/ca-certificates"]
HOME_FILES = [".nuget/NuGet/NuGet.Config", ".condarc", ".mambarc"]
HOST_VARIABLES = re.compile(r"(?i:\w+_proxy)|SSL_CERT_\w+|NUGET_CERT_\w+|PYTEST_OPTIONS|WORKERS")
ADVICE = re.compile(r"^ +sudo apt-get install (.+)$", re.MULTILINE)
# Unlike chroot, pivot_root leaves the tests able to make namespaces of their own.
ENTER = """
    mount --bind "$1" "$1" && cd "$1" && mount -t proc proc proc &&
    mount --rbind /sys sys && mount --rbind /dev dev && mount -t tmpfs tmpfs dev/shm &&
    pivot_root . mnt && umount --lazy /mnt && cd /root/clrpeek && exec sh -c "$2"
"""


def readme_commands() -> list[str]:
    """The lines of its first block of code, with their comments."""
    return (CHECKOUT / "README.md").read_text().split("```\n")[1].splitlines()


def goal_of(command: str) -> str:
    return [*command.partition("#")[0].split(), "all"][1]


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE).stdout


def debian_sources() -> dict[str, str]:
    """The host's mirror of each suite of Debian 12."""
    output_of("apt-get", "update", "-qq")
    listed = output_of("apt-get", "indextargets", "--format", "$(CODENAME) $(REPO_URI)",
                       "Origin: Debian")
    sources = dict(re.findall(rf"^({SUITE}(?:-updates|-security)?) (\S+)$", listed, re.MULTILINE))
    if SUITE not in sources:
        raise SetupError(f"This takes its mirror from apt, which has no source for {SUITE}.")
    return sources


def copy(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, destination, dirs_exist_ok=True)
    elif source.exists():
        destination.unlink(missing_ok=True)
        shutil.copy(source, destination)


def bootstrap(root: Path) -> None:
    sources = debian_sources()
    print(f"=== debootstrap {SUITE}", flush=True)
    for name in HOST_FILES:
        copy(Path(name), root / name.lstrip("/"))
    for name in HOME_FILES:
        copy(Path.home() / name, root / "root" / name)
    # apt cannot fetch its certificates from a mirror that needs them.
    include = "make,ca-certificates" if "https:" in "".join(sources.values()) else "make"
    output_of(*PRIVATELY, "debootstrap", "--variant=minbase", f"--include={include}", SUITE,
              str(root), sources[SUITE])
    (root / "etc/apt/sources.list").write_text(
        "".join(f"deb {mirror} {suite} main\n" for suite, mirror in sources.items()))
    (root / "etc/apt/apt.conf.d/50host").write_text(
        output_of("apt-config", "dump", "--no-empty", "Acquire"))
    # A root that is thrown away need not wait for the disk.
    (root / "etc/dpkg/dpkg.cfg.d/unsafe-io").write_text("force-unsafe-io\n")
    shutil.copytree(CHECKOUT, root / "root/clrpeek", symlinks=True, ignore=lambda folder, names: [
        name for name in names
        if Path(folder) == CHECKOUT and re.fullmatch(r"\.git|build(-.*)?", name)])


def run_in(root: Path, command: str) -> tuple[bool, str]:
    """Whether it succeeded, and its output, which is also shown."""
    environment = {name: value for name, value in os.environ.items()
                   if HOST_VARIABLES.fullmatch(name)}
    environment.update(HOME="/root", PATH="/usr/local/bin:/usr/sbin:/usr/bin")
    print("$", command, flush=True)
    lines = []
    with subprocess.Popen([*PRIVATELY, "sh", "-c", ENTER, "sh", root, command], env=environment,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, errors="replace") as process:
        assert process.stdout
        try:
            for line in process.stdout:
                print(line, end="", flush=True)
                lines.append(line)
        except BaseException:
            process.kill()
            raise
    return process.returncode == 0, "".join(lines)


def try_command(base: Path, command: str) -> bool:
    root = base.with_name("root")
    output_of("cp", "--archive", str(base), str(root))
    for program in re.findall(r"#.*\bneeds (\S+)", command):
        lent = shutil.which(program)
        if not lent:
            raise SetupError(f"Put {program} on PATH, to be lent to: {command}")
        copy(Path(lent), root / "usr/local/bin" / program)
    print("=== in a fresh root", flush=True)
    passed, output = run_in(root, command)
    if not passed and (advice := ADVICE.search(output)):
        passed, _ = run_in(root, "apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get "
                           f"install -qq --no-install-recommends {advice[1]} && {command}")
    shutil.rmtree(root)
    return passed


def main(*goals: str) -> int:
    commands = {goal_of(command): command for command in readme_commands()}
    if not set(goals) <= set(commands):
        raise SetupError(f"The README's goals are: {' '.join(commands)}")
    if os.geteuid() != 0:
        raise SetupError("Only root can make a Debian root. Run this with sudo.")
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="clrpeek-root-") as folder:
        base = Path(folder, "base")
        bootstrap(base)
        results = {goal: try_command(base, commands[goal]) for goal in goals or commands}
    for goal, passed in results.items():
        print("passed:" if passed else "FAILED:", commands[goal].partition("#")[0].strip())
    return 0 if all(results.values()) else 1


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit("Interrupted.")
    except (SetupError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))
