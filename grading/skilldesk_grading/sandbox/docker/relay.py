"""A port inside a container, whose connections travel through the engine's API.

The engine may be on another machine, so no socket can be mounted. A relay in the container sends
each connection's bytes over its stdin and stdout, in frames of an id, a length and the data. An
empty frame closes a connection. The relay is in Perl, which even Debian's smallest images have.
"""

import select
import socket
import struct
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from threading import Event

from skilldesk_grading.sandbox.docker.engine import STDOUT, TIMEOUT_S, Stream
from skilldesk_grading.sandbox.protocol import SandboxError

_PERL = r"""
use IO::Socket::INET; use IO::Select;
$SIG{PIPE} = "IGNORE"; $| = 1; binmode STDIN; binmode STDOUT;
sysread STDIN, my $go, 1;
my $server = IO::Socket::INET->new(LocalAddr => "127.0.0.1", Listen => 64) or die "$!\n";
my $select = IO::Select->new(\*STDIN, $server);
my ($unread, $last, %socket, %id) = ("", 0);
sub hang_up { my $peer = delete $socket{$_[0]} or return; $select->remove($peer); close $peer }
print $server->sockport, "\n";
while (1) { for my $ready ($select->can_read) {
  if ($ready == $server) {
    my $peer = $server->accept or next;
    $socket{$id{$peer} = ++$last} = $peer; $select->add($peer);
  } elsif ($ready == \*STDIN) {
    sysread STDIN, $unread, 65536, length $unread or exit;
    while (length $unread >= 8) {
      my ($id, $size) = unpack "NN", $unread;
      last if length $unread < 8 + $size;
      my $data = substr substr($unread, 0, 8 + $size, ""), 8;
      if (!$size) { hang_up $id } elsif ($socket{$id}) { $socket{$id}->print($data) }
    }
  } elsif ($socket{$id{$ready}}) {
    my $data = ""; sysread $ready, $data, 65536;
    print pack "N N/a*", $id{$ready}, $data;
    hang_up $id{$ready} unless length $data;
  }
} }
"""
COMMAND = ["bash", "-pc", 'type -P perl >/dev/null && exec perl -e "$0"; read; echo', _PERL]
_HEADER = struct.Struct(">II")
_POLL_S = 0.005
_CHUNK = 65536


def relay_port(stream: Stream) -> int:
    """Starts the relay that `COMMAND` runs."""
    stream.send(b"\n")
    said = b""
    while not said.endswith(b"\n") and (frame := stream.receive(TIMEOUT_S)):
        said += frame[1] if frame[0] == STDOUT else b""
    if not said.strip().isdigit():
        raise SandboxError("A client needs `perl` in the image, to reach its model", ("image",))
    return int(said)


def carry(stream: Stream, port: int, stop: Event) -> None:
    """Joins each of the relay's connections to one with `port` on this machine. Blocks."""
    peers: dict[int, socket.socket] = {}
    seen, unread = set[int](), bytearray()
    with ExitStack() as sockets:
        while not stop.is_set():
            with suppress(TimeoutError):
                if (frame := stream.receive(_POLL_S)) is None:
                    return
                unread += frame[1] if frame[0] == STDOUT else b""
            for id, data in _frames(unread):
                if id not in seen:
                    seen.add(id)
                    peers[id] = sockets.enter_context(socket.create_connection(("127.0.0.1", port)))
                if data and id in peers:
                    with suppress(ConnectionError):  # Reading finds that out.
                        peers[id].sendall(data)
                elif id in peers:
                    peers.pop(id).close()
            for id, data in _answers(peers):
                stream.send(_HEADER.pack(id, len(data)) + data)


def _frames(unread: bytearray) -> Iterator[tuple[int, bytes]]:
    while len(unread) >= _HEADER.size:
        id, size = _HEADER.unpack_from(unread)
        if len(unread) < (end := _HEADER.size + size):
            return
        yield id, bytes(unread[_HEADER.size : end])
        del unread[:end]


def _answers(peers: dict[int, socket.socket]) -> Iterator[tuple[int, bytes]]:
    ready = select.select(list(peers.values()), [], [], 0)[0] if peers else []
    for id, peer in [pair for pair in peers.items() if pair[1] in ready]:
        data = b""
        with suppress(ConnectionError):
            data = peer.recv(_CHUNK)
        if not data:
            peers.pop(id).close()
        yield id, data
