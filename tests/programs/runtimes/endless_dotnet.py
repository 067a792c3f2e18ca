"""Passes for a .NET runtime, and never finishes an answer on its diagnostics socket."""

import mmap
import os
import socket
import struct
import threading
import time
from pathlib import Path

REPLY = b"DOTNET_IPC_V1\0" + struct.pack("<HBBHQ", 28, 0xFF, 0, 0, 1)
PREAMBLE = b"Nettrace" + struct.pack("<I", 20) + b"!FastSerialization.1"
BLOCK = b"\5" + bytes(10) + struct.pack("<I", 10) + b"EventBlock\6" + struct.pack("<I", 100000)


def answer(connection):
    try:
        connection.sendall(REPLY + PREAMBLE + BLOCK)
        while connection.send(b"\0"):
            time.sleep(0.01)
    except OSError:
        connection.close()


memory = os.memfd_create("doublemapper")
os.ftruncate(memory, 4096)
code = mmap.mmap(memory, 4096, prot=mmap.PROT_READ | mmap.PROT_EXEC)
start = Path("/proc/self/stat").read_text().rpartition(")")[2].split()[19]
server = socket.socket(socket.AF_UNIX)
server.bind(f"{os.environ['TMPDIR']}/dotnet-diagnostic-{os.getpid()}-{start}-socket")
server.listen()
print("idle", flush=True)
while True:
    threading.Thread(target=answer, args=[server.accept()[0]], daemon=True).start()
