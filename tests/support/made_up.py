"""Recordings whose every sample is chosen, for tests that need exact figures."""

from pathlib import Path

from support.perfdata import COMM, NOTE, USER, Event, Recording

START, SIZE, NOWHERE = 0x10000000, 64, 0x5000
BEGIN, END, SIGHTINGS = 1, 2, 4
PERF_MAP_ORIGIN, COMMAND_LINE = 1, 11


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def note(recording, kind, payload=b""):
    body = b"JITLENS\0" + recording.pack("HHHHI", 1, kind, 0, len(payload), 0) + payload
    return recording.record(NOTE, body + bytes(-len(body) % 8))


def write_recording(path, samples, config=0, tier=0, command=(), comm="busy"):
    """
    A sample is ("outer;inner", period), or that with a pid, a tid and a time. Each name is a body
    of generated code, and "?" is an address in no mapping. `config` is that of a software event.
    """
    recording = Recording(Event("ip tid time period callchain", config=config))
    samples = [(*sample, 100, 100, 2000 + n)[:5] for n, sample in enumerate(samples)]
    names = sorted({name for stack, *_ in samples for name in stack.split(";")} - {"?"})
    places = {"?": NOWHERE, **{name: START + SIZE * n for n, name in enumerate(names)}}
    records = [note(recording, BEGIN, b"test\0")]
    for pid, tid in sorted({sample[2:4] for sample in samples}):
        records.append(recording.side(COMM, recording.pack("II", pid, tid) + comm.encode() + b"\0"))
    for pid in sorted({sample[2] for sample in samples}):
        records.append(recording.mmap(START, 1 << 20, "//anon", tid=pid))
        records.append(note(recording, SIGHTINGS, recording.pack("IQ", pid, 0) + b"".join(
            b"\0" + varint(places[name]) + bytes([SIZE, PERF_MAP_ORIGIN, tier, 0, 1])
            + name.encode() + b"\0\0" for name in names)))
    for stack, period, pid, tid, time in samples:
        chain = [places[name] + 8 for name in reversed(stack.split(";"))]
        record = recording.sample(ip=chain[0], tid=tid, time=time, period=period,
                                  callchain=[USER, *chain])
        records.append(record[:16] + recording.pack("I", pid) + record[20:])
    words = recording.pack("I", len(command)) + b"".join(map(recording.text, command))
    Path(path).write_bytes(recording.file(*records, note(recording, END),
                                          features={COMMAND_LINE: words}))
