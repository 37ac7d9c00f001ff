"""How a request fails, in gRPC's terms and in HTTP's."""

from enum import IntEnum

from mo_ext.errors import one_line

_LONGEST_MESSAGE = 600  # gRPC clients drop a status of more than 8 KiB, once it is escaped


class Code(IntEnum):
    """gRPC's status codes, as far as they are used."""

    OK = 0
    INVALID_ARGUMENT = 3
    DEADLINE_EXCEEDED = 4
    NOT_FOUND = 5
    RESOURCE_EXHAUSTED = 8
    INTERNAL = 13
    UNAVAILABLE = 14
    DATA_LOSS = 15


HTTP_STATUS = {
    Code.INVALID_ARGUMENT: 400,
    Code.NOT_FOUND: 404,
    Code.RESOURCE_EXHAUSTED: 413,
    Code.INTERNAL: 500,
    Code.UNAVAILABLE: 503,
    Code.DEADLINE_EXCEEDED: 504,
}


class RequestError(Exception):
    """A request gets no answer. The message goes to the client."""

    def __init__(self, message: str, code: Code = Code.INVALID_ARGUMENT) -> None:
        super().__init__(one_line(message[:_LONGEST_MESSAGE]))
        self.code = code
