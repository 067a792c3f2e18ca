"""A QEMU guest on Debian's kernel, for tests that watch or change the whole machine.

The guest has two CPUs and sees the host's files read-only at their usual paths, but has its own
/tmp. Both sides can write to the folders from new_folder(). Commands run as root, one at a time,
and whatever one leaves in the background is killed. A test puts back what it changes.
"""

import contextlib
import os
import select
import shlex
import subprocess
import tempfile
from pathlib import Path

from support.run import TIMEOUT, check, running
from support.tools import BUILD, JITLENS, ROOT, TOOLS, lacking, program

KERNEL = TOOLS / "guest" / "vmlinuz"
MODULES = ["virtio_ring", "virtio", "virtio_pci_legacy_dev", "virtio_pci_modern_dev", "virtio_pci",
           "netfs", "fscache", "9pnet", "9pnet_virtio", "9p"]
BOOT_OPTIONS = "console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests no_timer_check"
BOOT_SECONDS = 300
# The two CPUs take turns on one of the host's, and each counts the other's turns as its own time.
# So a workload's CPU time says how many samples it gets only if its recorder shares its CPU.
ONE_CPU = "taskset -c 0"
RECORD = f"{ONE_CPU} $JITLENS record -F 1000"


class Guest:
    def __init__(self, qemu, shared, console):
        self.qemu = qemu
        self.shared = shared
        self.console = console

    def answer(self, seconds):
        ready, _, _ = select.select([self.qemu.stdout], [], [], seconds)
        line = self.qemu.stdout.readline() if ready else ""
        if not line:
            self.qemu.kill()
        assert line, "the guest has stopped:\n" + self.console.read_text(errors="replace")[-3000:]
        return line.strip()

    def new_folder(self):
        """An empty folder at the same path on both sides, which any user can write to."""
        folder = Path(tempfile.mkdtemp(dir=self.shared))
        folder.chmod(0o777)
        return folder

    def run(self, *command, status=0, cwd=None, timeout=TIMEOUT):
        """As support.run.run(). Starting a program takes the guest about 0.1 s."""
        job = self.new_folder()
        (job / "command").write_text(
            f"export JITLENS={shlex.quote(str(JITLENS))}\n"
            f"cd {shlex.quote(str(cwd or os.getcwd()))} && exec {shlex.join(map(str, command))}\n")
        print(job, timeout, file=self.qemu.stdin, flush=True)
        code = int(self.answer(timeout + 20))
        texts = [(job / name).read_text(errors="surrogateescape") for name in ("stdout", "stderr")]
        return check(subprocess.CompletedProcess(command, code, *texts), status)

    def shell(self, script, **options):
        """Runs a bash script, in which $JITLENS is set."""
        return self.run("bash", "-c", script, **options)

    def jitlens(self, *arguments, **options):
        return self.run(JITLENS, *arguments, **options)

    @contextlib.contextmanager
    def sysctl(self, name, value):
        """Sets one, such as "kernel.kptr_restrict", for the length of the block."""
        path = "/proc/sys/" + name.replace(".", "/")
        before = self.shell(f'echo "$(<{path})"; echo {value} >{path}', cwd="/").stdout.strip()
        try:
            yield
        finally:
            self.shell(f"echo {before} >{path}", cwd="/")


def cpio(files):
    """An initramfs of {name: bytes, or None for a folder}."""
    archive = bytearray()
    for number, (name, data) in enumerate({**files, "TRAILER!!!": b""}.items(), 1):
        mode = 0o40755 if data is None else 0o100755
        fields = [number, mode, 0, 0, 1, 0, len(data or b""), 0, 0, 0, 0, len(name) + 1, 0]
        header = "070701" + "".join(f"{field:08x}" for field in fields) + name + "\0"
        for part in (header.encode(), data or b""):
            archive += part
            archive += bytes(-len(archive) % 4)
    return archive


def initramfs(shared, visible):
    return cpio({
        "bin": None,
        "bin/busybox": Path(program("busybox")).read_bytes(),
        "init": Path(__file__).with_name("guest_init.sh").read_bytes(),
        "settings": f"modules='{' '.join(MODULES)}' shared={shlex.quote(str(shared))}".encode(),
        "visible": "".join(f"{folder}\n" for folder in visible).encode(),
        **{f"{name}.ko": KERNEL.with_name(f"{name}.ko").read_bytes() for name in MODULES},
    })


@contextlib.contextmanager
def booted(session_folder):
    if not KERNEL.exists():
        lacking("the guest's kernel, which scripts/deps unpacks on amd64")
    shared, console, initrd = (session_folder / name for name in ("guest", "console", "initrd"))
    shared.mkdir()
    initrd.write_bytes(initramfs(shared, [ROOT, BUILD, TOOLS, session_folder]))
    export = "local,security_model=none,multidevs=remap"
    # With a thread for each CPU, the guest locks up when the kernel patches its own code.
    with running("setpriv", "--pdeathsig", "KILL", program("qemu-system-x86_64"), "-nodefaults",
                 "-accel", "tcg,thread=single", "-cpu", "Nehalem", "-smp", 2, "-m", "2G",
                 "-nic", "none", "-display", "none", "-no-reboot",
                 "-serial", f"file:{console}", "-serial", "stdio",
                 "-kernel", KERNEL, "-initrd", initrd, "-append", BOOT_OPTIONS,
                 "-virtfs", f"{export},mount_tag=root,path=/,readonly=on",
                 "-virtfs", f"{export},mount_tag=shared,path={shared}",
                 stdin=subprocess.PIPE, stdout=subprocess.PIPE) as qemu:
        guest = Guest(qemu, shared, console)
        assert guest.answer(BOOT_SECONDS) == "ready"
        yield guest
