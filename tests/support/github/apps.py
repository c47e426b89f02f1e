"""A GitHub App: it signs a JWT with its key, and trades that for a token that expires."""

import functools
import time
from dataclasses import dataclass
from datetime import UTC, datetime

from tests.support.github.records import Refusal


@functools.cache
def _key():
    from cryptography.hazmat.primitives.asymmetric import rsa

    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


@dataclass
class App:
    double: object
    slug: str
    writes: frozenset
    lifetime: float = 3600
    installed: bool = True
    id: int = 4242

    @property
    def login(self):
        return f"{self.slug}[bot]"

    @property
    def env(self):
        from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

        pem = _key().private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()).decode()
        return self.double.env_for(None) | {"SYNCBOT_APP_ID": str(self.id), "SYNCBOT_APP_PRIVATE_KEY": pem}

    def verify(self, signed):
        import jwt

        try:
            claims = jwt.decode(signed, _key().public_key(), algorithms=["RS256"], options={"verify_iss": False})
        except jwt.PyJWTError:
            raise Refusal(401, "A JSON web token could not be decoded") from None
        if str(claims["iss"]) != str(self.id) or claims["exp"] > time.time() + 600:
            raise Refusal(401, "'Issuer' or 'Expiration time' claim is not valid")

    def issue_token(self):
        expires = time.time() + self.lifetime
        token = self.double.token_for(self.login, writes=self.writes, expires=expires)
        return {"token": token, "expires_at": f"{datetime.fromtimestamp(expires, UTC):%Y-%m-%dT%H:%M:%SZ}"}
