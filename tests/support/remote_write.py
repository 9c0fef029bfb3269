"""Filling a real server over Prometheus's remote-write protocol, which is far quicker than text."""

import struct

import numpy as np
import pyarrow as pa
import requests

_SLICE = 1800  # seconds; a server takes nothing that is an hour older than its newest sample
_REQUEST_BYTES = 16_000_000


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, payload):
    return varint(number << 3 | 2) + varint(len(payload)) + payload


def labelled(labels):
    return b"".join(
        field(1, field(1, name.encode()) + field(2, value.encode())) for name, value in sorted(labels.items())
    )


def send(url, messages):
    body = pa.compress(b"".join(messages), "snappy", asbytes=True)
    reply = requests.post(f"{url}/api/v1/write", body, headers={"Content-Encoding": "snappy"}, timeout=300)
    assert reply.ok, reply.text


def write(url, seconds, series):
    """`series` yields labels, and a value or NaN for each of `seconds`."""
    series = [(labelled(labels), np.asarray(values, "<f8")) for labels, values in series]
    samples = np.array(
        [list(field(2, b"\x09" + bytes(8) + b"\x10" + varint(int(second) * 1000))) for second in seconds],
        np.uint8,
    )
    for part in np.split(np.arange(len(seconds)), np.flatnonzero(np.diff(seconds // _SLICE)) + 1):
        part, messages, size = slice(part[0], part[-1] + 1), [], 0
        for labels, values in series:
            samples[part, 3:11] = values[part, None].view(np.uint8)
            if known := samples[part][~np.isnan(values[part])].tobytes():
                messages.append(field(1, labels + known))
                size += len(messages[-1])
            if size > _REQUEST_BYTES:
                send(url, messages)
                messages, size = [], 0
        send(url, messages)


def native_histogram(second, first_bucket, counts):
    """A sample of schema 0, whose bucket i ends at 2 ** i."""

    def signed(number):
        return varint(int(number << 1 ^ number >> 63))

    span = field(11, b"\x08" + signed(first_bucket) + b"\x10" + varint(len(counts)))
    deltas = field(12, b"".join(map(signed, np.diff(counts, prepend=0))))
    total = b"\x08" + varint(int(sum(counts))) + b"\x19" + struct.pack("<d", sum(counts))
    return field(4, total + span + deltas + b"\x78" + varint(int(second) * 1000))
