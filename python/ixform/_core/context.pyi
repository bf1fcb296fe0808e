class RemoteOptions:
    @staticmethod
    def create(
        requests_in_flight: int,
        timeout: int,
        headers: list[tuple[str, str]],
        forbidden_is_absent: bool,
        requester_pays: bool,
        part_bytes: int,
        /,
    ) -> RemoteOptions: ...

class Context:
    @staticmethod
    def create(
        threads: int,
        cache_bytes: int,
        bytes_in_flight: int,
        trusted: list[bytes],
        remote: RemoteOptions,
        /,
    ) -> Context: ...
