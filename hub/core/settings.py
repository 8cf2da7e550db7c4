"""Process settings, which the operator provides as environment variables."""

import hashlib
import os
import re
from email.utils import parseaddr
from functools import cache
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from pathlib import Path
from socket import AF_INET, AF_INET6, AddressFamily
from typing import Annotated, Literal, NamedTuple
from urllib.parse import quote, urlsplit

import platformdirs
from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

DATABASE_FILE = "aihub.db"
SMTP_PORTS = {"smtp": 25, "smtp+starttls": 587, "smtps": 465}
MAX_SOCKET_DIRECTORY_BYTES = 85  # The full path of a Unix socket must fit in 104 bytes.


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def family(self) -> AddressFamily:
        return AF_INET6 if ":" in self.host else AF_INET

    @property
    def local_address(self) -> Address:
        """The address at which local clients reach this bind address: loopback in place of a wildcard."""
        return self._replace(host={"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host))


def _parse_address(text: str) -> Address:
    host, _, port = text.strip().rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise ValueError("write it as HOST:PORT, such as 127.0.0.1:8000")
    return Address(host.strip("[]"), int(port))


def _validate_ip_address(address: Address) -> Address:
    try:
        return address._replace(host=str(ip_address(address.host)))
    except ValueError:
        raise ValueError("give an IP address and a port, such as 10.0.0.2:5060") from None


def _parse_port_range(text: str) -> range:
    first, _, last = text.replace(" ", "").partition("-")
    if not (first.isdecimal() and last.isdecimal() and 0 < int(first) < int(last) <= 65535):
        raise ValueError("write it as FIRST-LAST, such as 20000-29999")
    return range(int(first), int(last) + 1)


def _split_list(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _parse_networks(text: str) -> list[IPv4Network | IPv6Network]:
    return [ip_network(part, strict=False) for part in _split_list(text)]


def _build_url_validator(*schemes: str, example: str) -> AfterValidator:
    def validate_url(text: str) -> str:
        text = text.strip()
        parts = urlsplit(text)
        try:
            is_valid = parts.scheme.partition("+")[0] in schemes and "://" in text and parts.port != 0
        except ValueError:  # Its message may quote part of the password.
            is_valid = False
        if not is_valid:
            raise ValueError(f"write it as {example}")
        return text

    return AfterValidator(validate_url)


def _validate_smtp_url(text: str) -> str:
    parts = urlsplit(text)
    if (
        parts.scheme not in SMTP_PORTS
        or not parts.hostname
        or parts.path.strip("/") + parts.query + parts.fragment
    ):
        raise ValueError(f"start it with one of {', '.join(SMTP_PORTS)}, and percent-encode its password")
    return text


def _validate_bucket_url(text: str) -> str:
    if not (urlsplit(text).hostname and urlsplit(text).path.strip("/")):
        raise ValueError("name the server and then the bucket, and percent-encode the secret")
    return text


def _validate_sender(text: str) -> str:
    if not (text.isprintable() and re.fullmatch(r"[^\s@]+@[^\s@]+", parseaddr(text)[1])):
        raise ValueError("write it as hub@example.com, or as AI Hub <hub@example.com>")
    return text


def _validate_recipient(text: str) -> str:
    if not (text.isprintable() and re.fullmatch(r"[^\s@<>,]+@[^\s@<>,]+", text)):
        raise ValueError("give one address, such as operator@example.com")
    return text


DatabaseUrl = Annotated[
    str, _build_url_validator("postgresql", "postgres", "sqlite", example="postgresql://USER@HOST/NAME")
]
RedisUrl = Annotated[str, _build_url_validator("redis", "rediss", "unix", example="redis://HOST:6379/0")]
StreamUrl = Annotated[str, _build_url_validator("ws", "wss", example="wss://hub.example.com/stream")]
PublicUrl = Annotated[str, _build_url_validator("http", "https", example="https://hub.example.com")]
SmtpUrl = Annotated[
    str,
    _build_url_validator("smtp", "smtps", example="smtps://USER:PASSWORD@HOST:465"),
    AfterValidator(_validate_smtp_url),
]
StorageUrl = Annotated[
    str,
    _build_url_validator("http", "https", example="https://KEY:SECRET@HOST/BUCKET"),
    AfterValidator(_validate_bucket_url),
]
BindAddress = Annotated[Address, NoDecode, PlainValidator(_parse_address)]
OptionalBindAddress = Annotated[Address | None, NoDecode, PlainValidator(_parse_address)]
PortRange = Annotated[range, NoDecode, PlainValidator(_parse_port_range)]
NetworkList = Annotated[list[IPv4Network | IPv6Network], NoDecode, PlainValidator(_parse_networks)]
ResolvedPath = Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="AIHUB_", env_ignore_empty=True, validate_default=False)

    data_dir: ResolvedPath = platformdirs.user_data_path("aihub")
    models_dir: ResolvedPath = platformdirs.user_cache_path("aihub") / "models"
    http_bind: BindAddress = Address("127.0.0.1", 8000)
    http_proxies: int = Field(0, ge=0)  # The number of reverse proxies in front of the web process.
    # The web processes that media sends knowledge searches to.
    web_urls: Annotated[list[PublicUrl], NoDecode, BeforeValidator(_split_list)] = []
    sip_bind: BindAddress = Address("127.0.0.1", 5060)
    sip_tls_bind: OptionalBindAddress = None
    sip_proxies: NetworkList = []  # The proxies that are trusted to report a request's source address.
    # The next hop for calls to trunks.
    sip_outbound_proxy: Annotated[OptionalBindAddress, AfterValidator(_validate_ip_address)] = None
    sip_public_address: OptionalBindAddress = None  # The SIP address that pages show, such as a proxy's.
    tls_certificate: Path | None = None  # PEM, including the chain.
    tls_key: Path | None = None  # Not needed if the certificate file contains the key.
    audiosocket_bind: OptionalBindAddress = None
    stream_bind: BindAddress = Address("127.0.0.1", 8001)
    stream_url: StreamUrl = ""  # The URL of `stream_bind` for browsers, if it is behind a proxy.
    rtp_ports: PortRange = range(20000, 30000)
    advertised_address: Annotated[str, AfterValidator(lambda host: host.strip("[] "))] = ""
    machine_name: str = Field("", pattern=r"^[A-Za-z0-9._-]{1,100}$")
    media_processes: int = Field(1, ge=1)
    runs_models: bool = False  # `aihub up` sets it for its children if it starts the built-in models.
    calls_per_node: int = Field(250, ge=1)
    drain_seconds: int = Field(600, ge=0)  # How long active calls may continue after SIGTERM.
    allow_networks: NetworkList = []
    require_two_factor: bool = False  # Applies to every admin.
    public_url: PublicUrl = ""  # The base of links in e-mail.
    smtp_url: SmtpUrl = Field("", repr=False)
    mail_from: Annotated[str, AfterValidator(_validate_sender)] = ""
    alert_email: Annotated[str, AfterValidator(_validate_recipient)] = ""
    metrics_token: Annotated[str, BeforeValidator(str.strip)] = Field("", min_length=16, repr=False)
    log_format: Literal["text", "json"] = "text"
    log_level: Literal["info", "warning", "error"] = "info"
    storage_url: StorageUrl = Field("", repr=False)
    secret_key: str = Field("", min_length=32, repr=False)
    # These two are set only during a key rotation.
    next_secret_key: str = Field("", min_length=32, repr=False)
    old_secret_key: str = Field("", min_length=32, repr=False)
    external_database_url: DatabaseUrl = Field("", validation_alias="DATABASE_URL", repr=False)
    external_redis_url: RedisUrl = Field("", validation_alias="REDIS_URL", repr=False)

    @property
    def database_url(self) -> str:
        return self.external_database_url or f"sqlite:///{quote(bytes(self.data_dir / DATABASE_FILE))}"

    @property
    def redis_url(self) -> str:
        return self.external_redis_url or f"unix://{quote(bytes(self.get_socket_path('redis')))}"

    @property
    def web_url(self) -> str:
        """The URL at which local processes reach the web process."""
        return f"http://{self.http_bind.local_address}"

    @property
    def spool_dir(self) -> Path:
        return self.data_dir / "spool"

    @property
    def run_dir(self) -> Path:
        """The directory for sockets and lock files, created with access for the current user only."""
        self.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        directory = self.data_dir / "run"
        if len(bytes(directory)) > MAX_SOCKET_DIRECTORY_BYTES:
            directory = Path("/tmp") / f"aihub-{hashlib.sha256(bytes(directory)).hexdigest()[:16]}"
        directory.mkdir(mode=0o700, exist_ok=True)
        if directory.lstat().st_uid != os.getuid():
            raise PermissionError(f"{directory} belongs to another user. Run aihub as that user.")
        return directory

    @property
    def draining_flag_path(self) -> Path:
        """A file that exists while `aihub up` drains this host's active calls."""
        return self.run_dir / "draining"

    def get_socket_path(self, name: str) -> Path:
        """Return the Unix socket path of the private service `name`."""
        return self.run_dir / f"{name}.sock"


@cache
def get_settings() -> Settings:
    return Settings()
