"""A TCP relay on loopback, which a test can cut in the ways that networks fail."""

import socket
import threading
from contextlib import suppress
from enum import Enum, auto


class Fault(Enum):
    RESET = auto()
    """Connections are closed at once."""
    SILENCE = auto()
    """Connections stay open, and nothing gets through."""
    LOST_ANSWERS = auto()
    """Requests arrive, and their answers do not."""


class Relay:
    """Passes each connection to the first of `ports` that takes it, as a load balancer would."""

    def __init__(self, *ports):
        self._ports = ports
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.failures = 0
        """How many connections were refused, and reads dropped, since the last cut."""
        self._fault = None
        self._trigger = None
        self._sockets = set()
        self._lock = threading.Lock()
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self, fault=Fault.RESET):
        with self._lock:
            self._fault = fault
            self.failures = 0
            if fault is Fault.RESET:
                self._end_connections()

    def lose_answers_after(self, words):
        """Pass everything until a request holds these bytes. Its answer is the first to be lost."""
        self.failures = 0
        self._trigger = words

    def mend(self):
        """Let new connections through. The old ones end, since they may have lost bytes."""
        with self._lock:
            self._end_connections()
            self._fault = None
            self._trigger = None

    def close(self):
        self.cut()
        _shut_down(self._listener)
        self._listener.close()

    def _end_connections(self):
        for each in self._sockets:
            _shut_down(each)

    def _accept(self):
        with suppress(OSError):
            while True:
                caller, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(caller,), daemon=True).start()

    def _serve(self, caller):
        with caller, suppress(OSError), self._connect() as server:
            with self._lock:
                if self._fault is Fault.RESET:
                    self.failures += 1
                    return
                self._sockets |= {caller, server}
            answering = threading.Thread(target=self._pump, args=(server, caller, set(Fault)), daemon=True)
            answering.start()
            self._pump(caller, server, {Fault.RESET, Fault.SILENCE})
            answering.join()
            with self._lock:
                self._sockets -= {caller, server}

    def _connect(self):
        for port in self._ports[:-1]:
            with suppress(OSError):
                return socket.create_connection(("127.0.0.1", port))
        return socket.create_connection(("127.0.0.1", self._ports[-1]))

    def _pump(self, source, sink, lost_in):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                with self._lock:
                    if self._trigger and self._trigger in data:
                        self._fault = Fault.LOST_ANSWERS
                if self._fault in lost_in:
                    self.failures += 1
                else:
                    sink.sendall(data)
        _shut_down(source)
        _shut_down(sink)


def _shut_down(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
