"""Claude through the Message Batches API: half the price, and up to a day's wait.

There is no background task. Whichever caller holds a lock submits or polls for all, and if it is cancelled
the next one carries on.
"""

import json
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import anyio

from agent_audit.files import writing
from agent_audit.models.anthropic.chat import ERROR_STATUSES, AnthropicModel
from agent_audit.models.anthropic.saved_batches import Ledger, SavedBatch
from agent_audit.models.endpoint import Access
from agent_audit.records.call import CallError, Price, Profile
from agent_audit.records.record import digest
from agent_audit.records.trial import TRANSIENT_FAULTS, Usage

if TYPE_CHECKING:
    import anthropic

# A batch expires after 24 hours, and its results must then still be fetched.
_TIMEOUT_S = 25 * 3600
_REQUEST_TIMEOUT_S = 300
# The API takes 100,000 requests or 256 MB.
_MOST_REQUESTS, _MOST_BYTES = 100_000, 200_000_000
_LONGEST_GATHERING_S = 30
_LONGEST_POLL_WAIT_S = 60
_FAILED_POLLS = 8


@dataclass(eq=False)
class _Batch:
    """`results` is keyed by `custom_id`. After an `error`, later callers start again from `entry`."""

    entry: SavedBatch
    polling: anyio.Lock = field(default_factory=anyio.Lock)
    results: dict[str, Any] | None = None
    error: CallError | None = None


@dataclass(eq=False)
class _Waiter:
    key: str
    body: dict[str, Any]
    seat: tuple[SavedBatch, int] | None = None
    error: CallError | None = None


class BatchModel(AnthropicModel):
    """The profile has the full list price. `pause_s` is the lull that closes a batch, and the first poll's wait."""

    def __init__(
        self, name: str, profile: Profile, access: Access, *, state: Path, pause_s: float = 0.5
    ) -> None:
        super().__init__(name, profile, access)
        # A paid request is found again by its digest, so its cap must not follow the budget.
        steady = {
            "output_tokens": profile.least_output_tokens or profile.output_tokens,
            "least_output_tokens": None,
        }
        halved = self.profile.price and _halve(self.profile.price)
        self.profile = self.profile.model_copy(update={"price": halved, "timeout_s": _TIMEOUT_S, **steady})
        self._state = state / digest(self._access.url, name)
        self._ledger = Ledger(self._state)
        self._pause_s = pause_s
        self._submitting = anyio.Lock()
        self._waiting: list[_Waiter] = []
        self._paid_for: dict[str, list[tuple[SavedBatch, int]]] = {}
        self._batches: dict[str, _Batch] = {}

    async def start(self) -> None:
        await super().start()
        with writing(self._state):
            self._state.mkdir(parents=True, exist_ok=True)
        self._paid_for = {}
        for entry, index in self._ledger.list_untaken():
            self._paid_for.setdefault(entry.keys[index], []).append((entry, index))

    async def close(self) -> None:
        for batch in self._batches.values():
            self._ledger.forget_if_spent(batch.entry)
        await super().close()

    async def _send(self, body: dict[str, Any]) -> "anthropic.types.Message":
        key = digest(body)
        while True:
            seats = self._paid_for.setdefault(key, [])
            attached = bool(seats)
            entry, index = seats.pop(0) if attached else await self._enqueue(_Waiter(key, body))
            try:
                results = await self._await_results(entry)
            except BaseException as error:
                if not (isinstance(error, CallError) and error.fault.kind == "not_found"):
                    # It is paid for, so a retry must wait for this result and not order another.
                    seats.append((entry, index))
                    raise
                self._ledger.forget(entry)
                if attached:
                    continue
                raise
            # If another process took a saved result first, try again. A result ordered just now is always used.
            if self._ledger.take(entry, index) or not attached:
                return self._read_result(results.pop(str(index), None))

    async def _enqueue(self, waiter: _Waiter) -> tuple[SavedBatch, int]:
        self._waiting.append(waiter)
        try:
            async with self._submitting:
                if waiter in self._waiting:
                    await self._gather()
                while waiter in self._waiting:
                    # Once sent, a batch is billed, so an interrupt waits until its id is saved.
                    with anyio.CancelScope(shield=True):
                        await self._submit(self._take_group())
        finally:
            if waiter in self._waiting:
                self._waiting.remove(waiter)
        if waiter.seat is None:
            raise _copy(waiter.error or CallError("setup", "its batch could not be saved"))
        return waiter.seat

    async def _gather(self) -> None:
        """Wait until no more requests are arriving."""
        with anyio.move_on_after(_LONGEST_GATHERING_S):
            seen = 0
            while seen != (seen := len(self._waiting)):
                await anyio.sleep(self._pause_s)

    def _take_group(self) -> list[_Waiter]:
        count = size = 0
        for waiter in self._waiting[:_MOST_REQUESTS]:
            size += len(json.dumps(waiter.body))
            if count and size > _MOST_BYTES:
                break
            count += 1
        group, self._waiting = self._waiting[:count], self._waiting[count:]
        return group

    async def _submit(self, group: list[_Waiter]) -> None:
        requests: list[Any] = [
            {"custom_id": str(index), "params": one.body} for index, one in enumerate(group)
        ]
        try:
            with self._translating() as client:
                made = await client.messages.batches.create(requests=requests, timeout=_REQUEST_TIMEOUT_S)
                entry = SavedBatch(id=made.id, submitted_at=time.time(), keys=tuple(one.key for one in group))
        except CallError as error:
            for waiter in group:
                waiter.error = error
            return
        self._ledger.save(entry)
        for index, waiter in enumerate(group):
            waiter.seat = (entry, index)

    async def _await_results(self, entry: SavedBatch) -> dict[str, Any]:
        if entry.id not in self._batches or self._batches[entry.id].error is not None:
            self._batches[entry.id] = _Batch(entry)
        batch = self._batches[entry.id]
        async with batch.polling:
            wait_s, failures = self._pause_s, 0
            while batch.results is None:
                if batch.error is not None:
                    raise _copy(batch.error)
                try:
                    batch.results, failures = await self._fetch(entry.id), 0
                except CallError as error:
                    failures += 1
                    if failures >= _FAILED_POLLS or error.fault.kind not in TRANSIENT_FAULTS:
                        # The batch runs on and will be billed, so the cost is unknown and not zero.
                        batch.error = CallError(error.fault.kind, f"batch {entry.id}: {error}")
                        continue
                    wait_s = max(wait_s, error.retry_after_s or 0.0)
                if batch.results is None:
                    await anyio.sleep(min(wait_s, _LONGEST_POLL_WAIT_S))
                    wait_s = min(wait_s * 1.5, _LONGEST_POLL_WAIT_S)
            return batch.results

    async def _fetch(self, batch_id: str) -> dict[str, Any] | None:
        """The results, or None while the batch is running."""
        import httpx2

        with self._translating() as client:
            status = await client.messages.batches.retrieve(batch_id, timeout=_REQUEST_TIMEOUT_S)
            if status.processing_status != "ended":
                return None
            # The client's `results` would send the key to whatever address the server names.
            response = await client.get(
                f"/v1/messages/batches/{quote(batch_id, safe='')}/results",
                cast_to=httpx2.Response,
                options={"timeout": _REQUEST_TIMEOUT_S, "headers": {"Accept": "application/binary"}},
            )
            lines = [json.loads(line) for line in response.content.split(b"\n") if line.strip()]
            return {line["custom_id"]: line["result"] for line in lines}

    def _read_result(self, result: Any) -> "anthropic.types.Message":
        import anthropic

        with self._translating():
            kind = result["type"] if result else "missing"
            if kind == "succeeded":
                message = anthropic.types.Message.construct(**result["message"])
                if not isinstance(message.usage, anthropic.types.Usage) or message.content is None:
                    raise ValueError("a message without content or usage")
                return message
            if kind == "errored":
                detail = result["error"]["error"]
                status = ERROR_STATUSES.get(detail["type"], 500)
                raise self._access.explain(status, str(detail["message"]), usage=Usage())
        if kind in ("expired", "canceled"):
            reason = "expired after 24 hours" if kind == "expired" else "was cancelled"
            raise CallError(
                "timeout", f"its batch {reason} before this request ran. Add --resume.", usage=Usage()
            )
        raise CallError("unreadable", "its batch ended with no result for this request. Add --resume.")


def _copy(error: CallError) -> CallError:
    """Each caller gets its own error, since the chat runner adds to its usage."""
    return type(error)(
        error.fault.kind, error.fault.message, retry_after_s=error.retry_after_s, usage=error.usage
    )


def _halve(price: Price) -> Price:
    """Every rate, cache rates and long-prompt tiers included."""
    update: dict[str, Any] = {name: rate / 2 for name, rate in price if name.endswith("_usd")}
    if tiers := getattr(price, "tiers", None):
        update["tiers"] = tuple(map(_halve, tiers))
    return price.model_copy(update=update)
