//! The one place where an error becomes a gRPC status.

use std::collections::HashMap;

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use crate::proto::QueryError;
use crate::wire::{Limit, Limits, Reason, RequestError};

pub(super) fn code(reason: Reason) -> Code {
    match reason {
        Reason::Overloaded | Reason::Reconnect => Code::Unavailable,
        Reason::TimedOut => Code::DeadlineExceeded,
        Reason::Unauthenticated => Code::Unauthenticated,
        Reason::Internal => Code::Internal,
        _ => Code::InvalidArgument,
    }
}

impl From<RequestError> for Status {
    fn from(error: RequestError) -> Self {
        let (code, message) = (code(error.reason), error.to_string());
        let mut details = ErrorDetails::with_error_info(error.reason.name(), "rankmeld", HashMap::new());
        if code == Code::InvalidArgument {
            details.add_bad_request_violation(error.field, error.problem);
        }
        Self::with_error_details(code, message, details)
    }
}

impl From<&RequestError> for QueryError {
    fn from(error: &RequestError) -> Self {
        Self {
            code: code(error.reason).into(),
            reason: error.reason.name().to_owned(),
            field: error.field.clone(),
            message: error.to_string(),
        }
    }
}

pub(super) fn overloaded(limit: Limit) -> RequestError {
    let problem = format!("the server is overloaded ({}); try again after a pause", limit.key());
    RequestError::new(Reason::Overloaded, "", problem)
}

pub(super) fn reconnect() -> RequestError {
    let problem = "the server is closing this connection; send what is unanswered again on a new stream";
    RequestError::new(Reason::Reconnect, "", problem)
}

pub(super) fn past_deadline() -> RequestError {
    RequestError::new(Reason::TimedOut, "", "the call's deadline passed")
}

pub(super) fn idle(what: &str, limits: &Limits) -> RequestError {
    let limit = Limit::IdleMs;
    let problem = format!(
        "{what} within {} ({}); send it sooner, or raise that under [limits]",
        limit.key(),
        limits[limit]
    );
    RequestError::new(Reason::TimedOut, "", problem)
}
