//! What a streamed query has brought so far, in a form that costs the same however many messages it took.

use super::fields::{Fields, Value};
use super::list::Candidates;
use super::request::Outline;
use super::{Id, Limit, Limits, Meter, Request, RequestError, Rpc};

#[derive(Default)]
struct List {
    /// The ids, end to end.
    text: Vec<u8>,
    lengths: Vec<u32>,
    scores: Vec<f64>,
}

/// A query's messages, checked and merged.
#[derive(Default)]
pub struct Gathered {
    outline: Outline,
    lists: Vec<List>,
    /// The encoded documents, end to end.
    documents: Vec<u8>,
    document_lengths: Vec<u32>,
}

impl Gathered {
    pub fn candidates(&self) -> usize {
        self.outline.candidates
    }

    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        let list =
            |list: &List| list.text.capacity() + 4 * list.lengths.capacity() + 8 * list.scores.capacity();
        let params = &self.outline.params;
        // Names count by their encoded length, and each entry by a round figure for its struct.
        let entries = params.lists.len() + params.signals.len() + params.max_per_kind.len();
        let settings = prost::Message::encoded_len(params) + 256 * entries;
        self.lists.iter().map(list).sum::<usize>()
            + self.documents.capacity()
            + 4 * self.document_lengths.capacity()
            + settings
    }

    /// Checks one more message against the earlier ones and the limits. After an error the query is lost.
    pub fn add(
        &mut self,
        message: &[u8],
        rpc: Rpc,
        limits: &Limits,
        meter: &dyn Meter,
    ) -> Result<(), RequestError> {
        let documents = self.outline.documents;
        let mut request = Request { outline: std::mem::take(&mut self.outline), ..Request::default() };
        request.read(message, rpc, limits, meter)?;
        self.outline = request.outline;
        self.lists.resize_with(self.outline.params.lists.len(), List::default);
        for (list, Candidates { ids, scores }) in self.lists.iter_mut().zip(request.lists) {
            list.text.reserve(ids.iter().map(|id| id.0.len()).sum());
            ids.iter().for_each(|id| list.text.extend_from_slice(id.0));
            list.lengths.extend(ids.iter().map(|id| id.0.len() as u32));
            list.scores.extend(scores);
        }
        if self.outline.documents > documents {
            let mut fields = Fields(message);
            while let Ok(Some(field)) = fields.next() {
                if let (9, Value::Bytes(document)) = field {
                    self.documents.extend_from_slice(document);
                    self.document_lengths.push(document.len() as u32);
                }
            }
        }
        Ok(())
    }

    /// The request that one message with all of this would be. `limits` may be lower than those of `add`.
    pub fn request(&self, limits: &Limits, meter: &dyn Meter) -> Result<Request<'_>, RequestError> {
        limits.check(Limit::Candidates, self.outline.candidates, "lists")?;
        limits.check(Limit::Documents, self.outline.documents, "documents")?;
        let mut request = Request { outline: self.outline.clone(), ..Request::default() };
        request.reserve(self.outline.candidates, self.outline.documents, self.documents.len(), meter)?;
        request.lists.extend(self.lists.iter().map(|list| Candidates {
            ids: cut(&list.text, &list.lengths).map(Id).collect(),
            scores: list.scores.clone(),
        }));
        for document in cut(&self.documents, &self.document_lengths) {
            request.documents.decode(document, limits)?;
        }
        Ok(request)
    }
}

fn cut<'b>(mut bytes: &'b [u8], lengths: &[u32]) -> impl Iterator<Item = &'b [u8]> {
    lengths
        .iter()
        .map(move |&length| bytes.split_off(..length as usize).expect("the lengths add up to the bytes"))
}
