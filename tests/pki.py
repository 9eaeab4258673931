"""A private certificate authority."""

import datetime
import ipaddress
import ssl

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

DAY = datetime.timedelta(days=1)
LOOPBACK = [x509.DNSName("localhost"), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]


def _draft(name, key, lasts):
    now = datetime.datetime.now(datetime.UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(_named(name))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - 2 * DAY)
        .not_valid_after(now + lasts)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
    )


def _named(name):
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])


class Ca:
    """Its own certificate is at `path`."""

    def __init__(self, folder, name="ca"):
        self.folder, self.name, self.path = folder, name, folder / f"{name}.pem"
        self._key = ec.generate_private_key(ec.SECP256R1())
        signs_certificates = x509.KeyUsage(*[False] * 5, True, True, False, False)
        draft = _draft(name, self._key, 365 * DAY).add_extension(signs_certificates, True)
        self._sign(draft.add_extension(x509.BasicConstraints(True, None), True), self.path)

    def _sign(self, draft, path):
        signer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        draft = draft.issuer_name(_named(self.name)).add_extension(signer, False)
        signed = draft.sign(self._key, hashes.SHA256())
        path.write_bytes(signed.public_bytes(serialization.Encoding.PEM))

    def issue(self, name, uri=None, lasts=90 * DAY):
        """Writes NAME.pem and NAME.key, for a client or a server on loopback. Gives the paths."""
        key = ec.generate_private_key(ec.SECP256R1())
        names = [x509.UniformResourceIdentifier(uri)] if uri else LOOPBACK
        draft = _draft(name, key, lasts).add_extension(x509.SubjectAlternativeName(names), False)
        paths = self.folder / f"{name}.pem", self.folder / f"{name}.key"
        self._sign(draft, paths[0])
        form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
        paths[1].write_bytes(key.private_bytes(*form, serialization.NoEncryption()))
        return paths

    def context(self, identity=None):
        """For a client that trusts this CA, and shows what `issue` gave."""
        context = ssl.create_default_context(cafile=self.path)
        if identity:
            context.load_cert_chain(*identity)
        return context


def start_with_tls(hub, config, server=""):
    """Starts the hub with a certificate from a new CA, which it returns."""
    ca = Ca(hub.folder)
    ca.issue("hub")
    hub.start(config, f'tls = {{ cert = "hub.pem", key = "hub.key" }}\n{server}')
    hub.url = hub.url.replace("http:", "https:")
    hub.http.close()
    hub.http = type(hub.http)(
        base_url=f"{hub.url}/api/v1",
        headers=hub.http.headers,
        timeout=hub.http.timeout,
        verify=ca.context(),
    )
    return ca
