"""Greenlet leak detection."""

import gc

import gevent


def get_live_greenlets():
    return {instance for instance in gc.get_objects() if isinstance(instance, gevent.Greenlet) and instance}
