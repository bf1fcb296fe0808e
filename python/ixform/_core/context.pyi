class Context:
    @staticmethod
    def create(
        threads: int, cache_bytes: int, bytes_in_flight: int, requests: int, timeout: int, /
    ) -> Context: ...
