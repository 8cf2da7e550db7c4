"""Failover from a primary provider to its backups, with response timeouts."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing

from hub.cdr.events import PipelineStage
from hub.core.errors import ProviderError
from hub.monitoring.provider_health import ProviderHealthKey
from hub.providers.base import AiProvider
from hub.providers.errors import TtsMismatchError
from hub.schema.model_configs import ModelConfig
from media.agent.core.context import AgentContext

FAILOVER_TIMEOUT_SECONDS = 2.4
RETRY_COOLDOWN_SECONDS = 10  # The last provider is retried at most once in this period.


class ProviderFallback[S: ModelConfig]:
    """Runs requests against `configs` in order. A failed provider is dropped for the rest of the session.

    The last provider is never dropped: it is retried, or its error is raised.
    """

    def __init__(
        self,
        context: AgentContext,
        configs: Sequence[S],
        pipeline_stage: PipelineStage = "model",
        *,
        opens_sessions: bool = False,
    ) -> None:
        """With `opens_sessions`, the caller must record success itself, since an open session can stall."""
        self._context = context
        self._pipeline_stage = pipeline_stage
        self._opens_sessions = opens_sessions
        self._remaining_configs = [config.with_default_language(context.agent.language) for config in configs]
        self.configs = tuple(self._remaining_configs)
        self.failure_count = 0
        self._retry_allowed_at = 0.0
        self._unanswered_seconds = 0.0  # Total wait across requests since the provider's last response.

    @property
    def active_config(self) -> S:
        return self._remaining_configs[0]

    @property
    def timeout_seconds(self) -> float:
        """The active provider's response timeout, capped at FAILOVER_TIMEOUT_SECONDS if a backup remains."""
        configured_timeout = self._context.agent.fallback.timeout_seconds
        return min(configured_timeout, FAILOVER_TIMEOUT_SECONDS) if self._has_backup else configured_timeout

    @property
    def _has_backup(self) -> bool:
        return len(self._remaining_configs) > 1

    def run_request[T](self, request: Callable[[AiProvider, S], T], extra_seconds: float = 0) -> T:
        """Return the result of `request`, with failover. `extra_seconds` is added to the timeout."""

        def yield_response(provider: AiProvider, config: S) -> Generator[T]:
            yield request(provider, config)

        [response] = self.stream_request(yield_response, extra_seconds)
        return response

    def stream_request[T](
        self, request: Callable[[AiProvider, S], Generator[T]], extra_seconds: float = 0
    ) -> Iterator[T]:
        """Yield the items of `request`. On failure, it restarts from the beginning on the next provider."""
        while True:
            config = self.active_config
            try:
                yield from self.iter_with_timeout(
                    request(self._context.open_provider(config), config), config, extra_seconds
                )
                if not self._opens_sessions:
                    self.get_provider_health(config).record_success()
                return
            except TtsMismatchError as error:
                error.provider_name = config.provider
                raise
            except ProviderError as error:
                self.handle_failure(config, error)

    def iter_with_timeout[T](self, items: Generator[T], config: S, extra_seconds: float = 0) -> Iterator[T]:
        """Yield from `items`, and raise ProviderError if one takes longer than the response timeout."""
        with closing(items):
            while True:
                # Barge-in ("Hello?") cancels a request. The wait carries over, so that a stalled provider
                # does not get a full timeout for every new request.
                is_overdue = self._unanswered_seconds >= self.timeout_seconds
                timeout_seconds = self.timeout_seconds / (2 if is_overdue else 1) + extra_seconds
                wait_started_at = self._context.timeline.now
                try:
                    with self._context.timeline.timeout(timeout_seconds):
                        item = next(items, None)
                except TimeoutError:
                    raise create_timeout_error(config, timeout_seconds) from None
                finally:
                    self._unanswered_seconds += self._context.timeline.now - wait_started_at
                self._unanswered_seconds = 0
                if item is None:
                    return
                yield item

    def get_provider_health(self, config: S) -> ProviderHealthKey:
        return ProviderHealthKey(self._context.config.tenant, config.provider, config.capability, "calls")

    def handle_failure(self, config: S, error: ProviderError) -> None:
        """Record `error`, then fail over or allow one retry. Raise `error` if neither is possible."""
        now = self._context.timeline.now
        self.failure_count += 1
        self._unanswered_seconds = 0
        self.get_provider_health(config).record_failure(error)
        if config is not self.active_config:  # A concurrent request has already failed over.
            return
        if self._has_backup:
            del self._remaining_configs[0]
            backup = self.active_config.provider
            self._context.log_provider_failure(
                f"{error} The backup {backup} took over.", config.provider, self._pipeline_stage, backup
            )
        elif error.retryable and now >= self._retry_allowed_at:
            self._retry_allowed_at = now + RETRY_COOLDOWN_SECONDS
            self._context.log_provider_failure(
                f"{error} It was asked again.", config.provider, self._pipeline_stage
            )
        else:
            error.provider_name = config.provider
            raise error


def create_timeout_error(config: ModelConfig, timeout_seconds: float) -> ProviderError:
    return ProviderError(f"{config.provider} sent nothing for {round(timeout_seconds, 1):g} seconds.")
