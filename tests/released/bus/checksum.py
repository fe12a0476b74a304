def checksum(message: str, data: bytes) -> int:
    return (len(message) + 3 * sum(data)) % 256
