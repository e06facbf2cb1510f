"""A stand-in program: ask the trial's responder, and print its reply.

    python -I -S client.py SOCKET NAME ARGUMENT...

This file runs as a script, on the system's Python, once for each call. So it imports only what is built in.
"""

import _socket
import os
import sys


def _run(socket_name: str, *call: str) -> int:
    # Every agent program asks git about its folder by itself, which is no call of the agent's.
    if call[0] == "git" and os.environ.get("_") == "agent-program":
        return 1
    # A socket's path may have only 107 bytes, so it is reached from its own folder.
    os.chdir(__file__.rpartition("/")[0])
    connection = _socket.socket(_socket.AF_UNIX)
    connection.connect(socket_name)
    request = b"\0".join(map(os.fsencode, call))
    connection.sendall(b"%d\n%s" % (len(request), request))
    code, complaint, output = b"".join(iter(lambda: connection.recv(65536), b"")).split(b"\0", 2)
    sys.stderr.buffer.write(complaint)
    sys.stdout.buffer.write(output)
    return int(code)


if __name__ == "__main__":
    import _signal  # type: ignore[import-not-found]

    # Python would print a traceback when its reader, such as `head`, stops early.
    _signal.signal(_signal.SIGPIPE, _signal.SIG_DFL)
    sys.exit(_run(*sys.argv[1:]))
