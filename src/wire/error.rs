//! Why a query failed, in the contract's terms.

use crate::engine::ParamError;

macro_rules! reasons {
    ($($variant:ident = $name:literal,)*) => {
        /// The stable name of a fault. Clients branch on it, so it is API; messages may be reworded.
        #[derive(Clone, Copy, Debug, Eq, PartialEq)]
        pub enum Reason { $($variant,)* }

        impl Reason {
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }
    };
}

reasons! {
    Malformed = "MALFORMED",
    NotFinite = "NOT_FINITE",
    OutOfRange = "OUT_OF_RANGE",
    LengthMismatch = "LENGTH_MISMATCH",
    EmptyId = "EMPTY_ID",
    DuplicateName = "DUPLICATE_NAME",
    ScoresRequired = "SCORES_REQUIRED",
    AmbiguousDirection = "AMBIGUOUS_DIRECTION",
    ScalingRequired = "SCALING_REQUIRED",
    SummedDistances = "SUMMED_DISTANCES",
    InvalidWeights = "INVALID_WEIGHTS",
    UnknownValue = "UNKNOWN_VALUE",
    UnknownProfile = "UNKNOWN_PROFILE",
    UnknownList = "UNKNOWN_LIST",
    KindClash = "KIND_CLASH",
    Conflict = "CONFLICT",
    MissingField = "MISSING_FIELD",
    LimitExceeded = "LIMIT_EXCEEDED",
    Overloaded = "OVERLOADED",
    Reconnect = "RECONNECT",
    TimedOut = "TIMED_OUT",
    Unauthenticated = "UNAUTHENTICATED",
    Internal = "INTERNAL",
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{field}{}{problem}", if field.is_empty() { "" } else { ": " })]
pub struct RequestError {
    pub reason: Reason,
    /// Such as `lists[1].scores[7]`. Empty where no field is at fault.
    pub field: String,
    /// The rule, the value and the mend.
    pub problem: String,
}

impl RequestError {
    #[cold]
    pub fn new(reason: Reason, field: impl Into<String>, problem: impl Into<String>) -> Self {
        Self { reason, field: field.into(), problem: problem.into() }
    }

    #[cold]
    pub fn param(field: impl Into<String>, cause: ParamError) -> Self {
        let reason = match cause {
            ParamError::NotFinite(_) => Reason::NotFinite,
            ParamError::OutOfRange { .. } | ParamError::EmptyRange { .. } => Reason::OutOfRange,
            ParamError::InvalidBlend(_) | ParamError::SignalsOverweight(_) => Reason::InvalidWeights,
            ParamError::DuplicateSignal(_) => Reason::DuplicateName,
        };
        Self::new(reason, field, cause.to_string())
    }

    /// Places the error inside the field `parent`.
    #[cold]
    #[must_use]
    pub fn within(mut self, parent: &str) -> Self {
        let dot = if self.field.is_empty() { "" } else { "." };
        self.field = format!("{parent}{dot}{}", self.field);
        self
    }
}

/// A caller's text for a message: escaped, in quotes, and cut to 64 bytes.
///
/// Clients replace an error whose trailers near 8 KiB with one of their own.
pub fn quote(text: impl AsRef<[u8]>) -> String {
    quote_up_to(text.as_ref(), 64)
}

fn quote_up_to(text: &[u8], most_bytes: usize) -> String {
    let mut shown = String::new();
    for letter in String::from_utf8_lossy(&text[..text.len().min(2 * most_bytes)]).chars() {
        let escaped = if letter == '\'' { letter.to_string() } else { letter.escape_debug().to_string() };
        if shown.len() + escaped.len() > most_bytes {
            return format!("\"{shown}...\"");
        }
        shown += &escaped;
    }
    format!("\"{shown}\"")
}

/// Up to ten names for a message, and how many more there are.
pub fn names<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> String {
    const MOST: usize = 10;
    let count = names.len();
    // A message travels three times in the trailers, once percent-encoded, so ten names must be short.
    let most_bytes = if count > 4 { 40 } else { 64 };
    let shown =
        names.take(MOST).map(|name| quote_up_to(name.as_bytes(), most_bytes)).collect::<Vec<_>>().join(", ");
    match count {
        0 => "none".to_owned(),
        1..=MOST => shown,
        _ => format!("{shown} and {} more", count - MOST),
    }
}
