//! The signing key and the admin token. Neither type can be printed.

use anyhow::{Context, Result, ensure};
use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ed25519_dalek::{Signer as _, SigningKey};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

/// 32 random bytes in base64url, which serves as a key or as a token.
pub fn generate() -> Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).context("the system gave no random bytes")?;
    Ok(URL_SAFE_NO_PAD.encode(bytes))
}

/// SHA-256 in base64url.
pub fn fingerprint(bytes: &[u8]) -> String {
    URL_SAFE_NO_PAD.encode(Sha256::digest(bytes))
}

pub struct Signer(SigningKey);

impl Signer {
    pub fn parse(text: &str) -> Result<Self> {
        // The decoder's own error would quote a byte of the key.
        let seed = URL_SAFE_NO_PAD.decode(text).ok().and_then(|bytes| bytes.try_into().ok());
        Ok(Self(SigningKey::from_bytes(&seed.context("it must hold 32 bytes in base64url")?)))
    }

    pub fn public_key(&self) -> String {
        URL_SAFE_NO_PAD.encode(self.0.verifying_key().as_bytes())
    }

    /// The RFC 7638 thumbprint.
    fn key_id(&self) -> String {
        fingerprint(format!(r#"{{"crv":"Ed25519","kty":"OKP","x":"{}"}}"#, self.public_key()).as_bytes())
    }

    pub fn jwk_set(&self) -> Value {
        let (x, kid) = (self.public_key(), self.key_id());
        json!({ "keys": [{ "kty": "OKP", "crv": "Ed25519", "x": x, "kid": kid, "alg": "EdDSA", "use": "sig" }] })
    }

    /// A compact JWS.
    pub fn sign(&self, document: &str) -> String {
        let header = json!({ "alg": "EdDSA", "kid": self.key_id() }).to_string();
        let signed = format!("{}.{}", URL_SAFE_NO_PAD.encode(header), URL_SAFE_NO_PAD.encode(document));
        format!("{signed}.{}", URL_SAFE_NO_PAD.encode(self.0.sign(signed.as_bytes()).to_bytes()))
    }
}

/// Kept as a hash, so that comparing takes the same time whatever the length of a guess.
pub struct AdminToken([u8; 32]);

impl AdminToken {
    pub fn parse(text: &str) -> Result<Self> {
        let usable = text.len() >= 16 && text.bytes().all(|byte| byte.is_ascii_graphic());
        ensure!(usable, "it must hold at least 16 ASCII characters and no spaces");
        Ok(Self(Sha256::digest(text).into()))
    }

    pub fn matches(&self, guess: &str) -> bool {
        self.0.ct_eq(&Sha256::digest(guess)).into()
    }
}
