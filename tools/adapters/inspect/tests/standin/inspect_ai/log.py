# SPDX-License-Identifier: GPL-2.0
class Transcript:
    def __init__(self) -> None:
        self.notes: list[tuple[str | None, object]] = []

    def info(self, data: object, *, source: str | None = None) -> None:
        self.notes.append((source, data))


_TRANSCRIPT = Transcript()


def transcript() -> Transcript:
    return _TRANSCRIPT
