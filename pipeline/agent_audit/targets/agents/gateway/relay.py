"""Join a loopback port inside the sandbox to the gateway's socket, and then become the agent program.

    python -I -S relay.py PORT SOCKET PROGRAM ARGUMENT...

This file runs as a script, on the system's Python, once for each turn. So it imports only what is built in.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import _thread
import os
import sys


def _copy(source: _socket.socket, target: _socket.socket) -> None:
    try:
        while data := source.recv(65536):
            target.sendall(data)
        target.shutdown(_socket.SHUT_WR)
    except OSError:
        pass


def _serve(listener: _socket.socket, path: str) -> None:
    while True:
        near = _socket.socket(fileno=listener._accept()[0])  # type: ignore[attr-defined]
        near.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
        far = _socket.socket(_socket.AF_UNIX)
        far.connect(path)
        _thread.start_new_thread(_copy, (near, far))
        _thread.start_new_thread(_copy, (far, near))


def _run(port: str, path: str, *command: str) -> None:
    listener = _socket.socket()
    listener.bind(("127.0.0.1", int(port)))
    listener.listen()
    if os.fork() == 0:
        # If the relay held the program's streams, their reader would never see them end.
        for stream in range(3):
            os.dup2(os.open(os.devnull, os.O_RDWR), stream)
        _serve(listener, path)
    # Python ignores these, and a program that inherited that would behave as it never does in use.
    for number in (_signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(number, _signal.SIG_DFL)
    # Any bash replaces this value, so a stand-in can tell the program's own calls from the agent's.
    os.environ["_"] = "agent-program"
    os.execv(command[0], command)


if __name__ == "__main__":
    _run(*sys.argv[1:])
