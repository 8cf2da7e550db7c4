from media.call.rejections import MAX_REJECTIONS_PER_TENANT, CallRejectedError, RejectionLog


def test_flood_from_unknown_sources_does_not_evict_a_tenant_rejection():
    rejection_log = RejectionLog()
    for tenant in ["acme"] + [""] * 1000:
        rejection_log.add_rejection(CallRejectedError(403, "", tenant), "192.0.2.1", "1", "2")
    tenants = [call.tenant for call in rejection_log.drain_rejections()]
    assert tenants == ["acme"] + [""] * MAX_REJECTIONS_PER_TENANT
    assert rejection_log.drain_rejections() == []
