"""The user's client.properties, in Java's or librdkafka's spelling.

Messages name settings and files but never quote a value, since it may be a secret.
"""

import logging
import re
import shlex
import ssl
from pathlib import Path
from typing import Annotated, Literal, Self

import javaproperties
from pydantic import (
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    model_validator,
)

from streamreject.errors import StreamRejectError, first_problem

log = logging.getLogger(__name__)

Milliseconds = Annotated[int, Field(ge=1000, lt=1 << 31)]

# Accepted only with the values that the connector uses anyway.
_FIXED = {
    "acks": ("all", "-1"),
    "auto.offset.reset": ("earliest",),
    "client.dns.lookup": ("use_all_dns_ips",),
    "enable.auto.commit": ("false",),
    "enable.idempotence": ("true",),
    "isolation.level": ("read_committed",),
    "ssl.keystore.type": ("PEM",),
    "ssl.truststore.type": ("PEM",),
}
_CONVERSIONS = {
    "ssl.truststore.location": "keytool -list -rfc -keystore {} > ca.pem",
    "ssl.keystore.location": (
        "keytool -importkeystore -srckeystore {} -destkeystore client.p12 -deststoretype PKCS12"
        " && openssl pkcs12 -in client.p12 -nodes -out client.pem"
    ),
}
_JAAS = re.compile(r"\S+\.(?:Plain|Scram)LoginModule\s+required\s+(.*);", re.DOTALL)
_JAAS_OPTION = re.compile(r"""(\w+)\s*=\s*(?:("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|(\S+))""")


class ClientProperties(BaseModel):
    """A field is the setting of the same name, with dots for underscores."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", alias_generator=lambda name: name.replace("_", ".")
    )

    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None = Field(
        None, validation_alias=AliasChoices("sasl.mechanism", "sasl.mechanisms")
    )
    sasl_username: str | None = None
    sasl_password: SecretStr | None = None
    ssl_ca_location: str | None = Field(
        None, validation_alias=AliasChoices("ssl.ca.location", "ssl.truststore.location")
    )
    ssl_certificate_location: str | None = Field(
        None, validation_alias=AliasChoices("ssl.certificate.location", "ssl.keystore.location")
    )
    ssl_key_location: str | None = None
    ssl_key_password: SecretStr | None = None
    ssl_endpoint_identification_algorithm: Literal["https", "HTTPS", "none", ""] = "https"

    client_id: str = "streamreject"
    client_rack: str = ""
    compression_type: Literal["none", "gzip", "snappy", "lz4", "zstd"] = "none"
    # These two bound how long a killed worker holds its partitions and stalls readers.
    session_timeout_ms: Milliseconds = 10_000
    transaction_timeout_ms: Milliseconds = 10_000
    delivery_timeout_ms: Milliseconds = 120_000  # how long faults may last before the worker exits

    @property
    def uses_tls(self) -> bool:
        return self.security_protocol.endswith("SSL")

    @property
    def checks_hostname(self) -> bool:
        return self.ssl_endpoint_identification_algorithm.lower() == "https"

    def tls_context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = self.checks_hostname
        try:
            if self.ssl_ca_location:
                context.load_verify_locations(self.ssl_ca_location)
            else:
                context.load_default_certs()
        except OSError as error:
            raise StreamRejectError(f"cannot trust {self.ssl_ca_location}: {error}") from None
        if certificate := self.ssl_certificate_location:
            try:
                password = reveal(self.ssl_key_password) or ""  # None would prompt for one
                context.load_cert_chain(certificate, self.ssl_key_location, password)
            except OSError as error:
                raise StreamRejectError(
                    f"cannot load {certificate} with its key; check ssl.key.location and "
                    f"ssl.key.password: {error}"
                ) from None
        return context

    @model_validator(mode="after")
    def _check_login(self) -> Self:
        login = (self.sasl_mechanism, self.sasl_username, self.sasl_password)
        if self.security_protocol.startswith("SASL") and not all(login):
            raise ValueError(
                f"{self.security_protocol} needs sasl.mechanism, and either sasl.jaas.config or "
                "sasl.username and sasl.password"
            )
        if (self.ssl_key_location or self.ssl_key_password) and not self.ssl_certificate_location:
            raise ValueError("ssl.key.location and ssl.key.password need ssl.certificate.location")
        return self


def reveal(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None


def read_properties(path: Path | str | None) -> ClientProperties:
    if path is None:
        return ClientProperties.model_validate({})
    try:
        entries = javaproperties.loads(Path(path).read_text(encoding="utf-8"))
    except OSError as error:
        raise StreamRejectError(f"cannot read {path}: {error.strerror}") from None
    except ValueError:
        raise StreamRejectError(f"{path} is not a properties file in UTF-8") from None
    try:
        return _validate({key: value.strip() for key, value in entries.items()})
    except StreamRejectError as error:
        raise StreamRejectError(f"{path}: {error}") from None


def _validate(entries: dict[str, str]) -> ClientProperties:
    _refuse_java_stores(entries)
    for key, values in _FIXED.items():
        if entries.pop(key, values[0]) not in values:
            raise StreamRejectError(f"{key} can only be {values[0]}")
    if entries.pop("bootstrap.servers", None):
        log.warning("bootstrap.servers is overridden by the servers in each kafka:// URL")
    given = list(entries)
    if "sasl.jaas.config" in entries:
        entries |= _login(entries.pop("sasl.jaas.config"))
    if "security.protocol" in entries:
        entries["security.protocol"] = entries["security.protocol"].upper()

    try:
        properties = ClientProperties.model_validate(entries)
    except ValidationError as error:
        unknown = [str(e["loc"][0]) for e in error.errors() if e["type"] == "extra_forbidden"]
        raise StreamRejectError(_name_unknown(unknown, entries) or first_problem(error)) from None

    protocol = properties.security_protocol
    for key in given:
        family = key.partition(".")[0].upper()
        if family in ("SSL", "SASL") and family not in protocol.split("_"):
            raise StreamRejectError(f"{key} has no effect with security.protocol={protocol}")
    if properties.uses_tls:
        properties.tls_context()  # so that a bad file is named before any connection
    return properties


def _name_unknown(keys: list[str], entries: dict[str, str]) -> str | None:
    # A line with no value may be a password that has slipped off the line above.
    names = [key if entries[key].strip("=") else "a line with no value" for key in keys]
    return f"unknown or unsupported setting: {', '.join(names)}" if names else None


def _refuse_java_stores(entries: dict[str, str]) -> None:
    for key, command in _CONVERSIONS.items():
        if store := entries.get(key):
            try:
                is_pem = b"-----BEGIN" in Path(store).read_bytes()
            except OSError as error:
                raise StreamRejectError(f"{key}: cannot read {store}: {error.strerror}") from None
            if not is_pem:
                raise StreamRejectError(
                    f"{key} must be a PEM file, with no store type or password. Convert a JKS or "
                    f"PKCS12 store with: {command.format(shlex.quote(store))}"
                )


def _login(jaas: str) -> dict[str, str]:
    module = _JAAS.fullmatch(jaas)
    options = {
        name: re.sub(r"\\(.)", r"\1", quoted[1:-1]) if quoted else bare
        for name, quoted, bare in _JAAS_OPTION.findall(module[1] if module else "")
    }
    if options.keys() != {"username", "password"}:
        raise StreamRejectError(
            "sasl.jaas.config must be a PlainLoginModule or ScramLoginModule with "
            'required username="..." password="...";'
        )
    return {f"sasl.{name}": value for name, value in options.items()}
