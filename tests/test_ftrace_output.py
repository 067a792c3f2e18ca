"""What jitlens ftrace does when its output fails, in the guest."""

from pathlib import Path


def test_a_failed_write_lets_the_workload_finish(guest):
    done = guest.shell("""
        $JITLENS ftrace -t function -T __x64_sys_umask --inherit \\
            sh -c 'umask 22; sleep 1; touch finished' >/dev/full
        echo $?
    """)
    assert done.stdout == "1\n" and "No space left" in done.stderr and Path("finished").exists()
