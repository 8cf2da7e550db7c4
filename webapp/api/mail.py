"""The SMTP test. E-mails that could not be sent are listed as jobs."""

from hub.core.errors import ProviderError
from hub.services import mail
from webapp.api.framework.routing import ApiBlueprint
from webapp.api.resource_tests import ResourceTestResponse
from webapp.core.database import session

blueprint = ApiBlueprint("mail", "Tests", tenant=False, system=True)


@blueprint.post("/mail/test", operation_id="mail_send_test", makes_outbound_request=True)
def send_test_email(body: mail.EmailTestRequest) -> ResourceTestResponse:
    """Send a test e-mail."""
    session.close()  # A slow server must not hold a database connection.
    try:
        mail.send_test_email(body.to)
    except ProviderError as error:
        return ResourceTestResponse(worked=False, message=str(error))
    return ResourceTestResponse(worked=True)
