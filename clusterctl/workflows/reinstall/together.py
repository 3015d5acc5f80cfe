"""Lets the threads of many nodes share one round trip."""

import threading
from collections.abc import Callable, Container, Sequence


class Together:
    """One call of `work` runs at a time. The next serves all who have asked meanwhile."""

    def __init__(self, work: Callable[[Sequence[str]], Container[str] | None]) -> None:
        self._work = work
        self._turn = threading.Lock()
        self._waiting: list[str] = []
        self._answers: dict[str, Container[str] | Exception] = {}

    def __call__(self, node: str) -> bool:
        """Whether the node is among those that `work` returned."""
        self._waiting.append(node)
        with self._turn:
            if node not in self._answers:
                self._serve([self._waiting.pop() for _ in range(len(self._waiting))])
            answer = self._answers.pop(node)
        if isinstance(answer, Exception):
            raise answer
        return node in answer

    def _serve(self, nodes: Sequence[str]) -> None:
        try:
            self._answers |= dict.fromkeys(nodes, self._work(nodes) or ())
        except Exception as error:
            self._answers |= dict.fromkeys(nodes, error)
