"""Letting concurrent callers share one read, without giving any of them an answer from before it asked."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

Question = TypeVar("Question")
Answer = TypeVar("Answer")


class Batcher(Generic[Question, Answer]):
    """One read runs at a time. The callers that arrive meanwhile share the next one."""

    def __init__(
        self, read: Callable[[list[Question]], Awaitable[Answer]], *, gather_seconds: float = 0
    ) -> None:
        """A costly read can wait `gather_seconds` for more callers."""
        self._gather_seconds = gather_seconds
        self._read = read
        self._lock = asyncio.Lock()
        self._next: tuple[list[Question], asyncio.Task[Answer]] | None = None

    async def ask(self, question: Question) -> Answer:
        """The answer to all the questions of the batch that this one joins."""
        if self._next is None:
            questions: list[Question] = []
            self._next = questions, asyncio.create_task(self._run(questions))
        questions, answer = self._next
        questions.append(question)
        return await asyncio.shield(answer)

    async def _run(self, questions: list[Question]) -> Answer:
        async with self._lock:
            await asyncio.sleep(self._gather_seconds)
            self._next = None
            return await self._read(questions)
