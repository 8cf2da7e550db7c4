"""Replication of digest authentication attempts between nodes, over Redis pub/sub.

It keeps extra nodes from allowing more password guesses or a replay. While Redis is down, each node counts
only its own attempts.
"""

import uuid
from contextlib import suppress
from typing import NoReturn

import gevent
import orjson
from redis import RedisError
from redis.client import PubSub

from hub.core.redis_client import get_redis
from media.auth.digest_authenticator import AuthAttempt, DigestAuthenticator

AUTH_ATTEMPT_CHANNEL = "sign-ins"
SYNC_INTERVAL_SECONDS = 0.1


class AuthAttemptSync:
    def __init__(self, authenticator: DigestAuthenticator) -> None:
        self._authenticator = authenticator
        self._sender_id = uuid.uuid4().hex

    def run(self) -> NoReturn:
        while True:
            with suppress(RedisError), self.open_subscription() as subscription:
                while True:
                    self.publish_attempts()
                    self.receive_attempts(subscription, SYNC_INTERVAL_SECONDS)
            gevent.sleep(1)

    def open_subscription(self) -> PubSub:
        subscription: PubSub = get_redis().pubsub(ignore_subscribe_messages=True)
        subscription.subscribe(AUTH_ATTEMPT_CHANNEL)
        return subscription

    def publish_attempts(self) -> None:
        if attempts := [list(attempt) for attempt in self._authenticator.unpublished_attempts]:
            self._authenticator.unpublished_attempts.clear()
            get_redis().publish(AUTH_ATTEMPT_CHANNEL, orjson.dumps([self._sender_id, attempts]))

    def receive_attempts(self, subscription: PubSub, timeout_seconds: float) -> None:
        if message := subscription.get_message(timeout=timeout_seconds):
            sender_id, attempts = orjson.loads(message["data"])
            if sender_id != self._sender_id:
                for fields in attempts:
                    self._authenticator.record_attempt(AuthAttempt(*fields))
