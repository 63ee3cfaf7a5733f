//! Files as people have them.

use std::fs::File;
use std::io::Write;
use std::process::Stdio;

use flate2::{Compression, write::GzEncoder};

use super::{A, Folder, QRELS};

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

/// `text` as editors, shells and archivers save it.
fn saved_forms(text: &str) -> Vec<Vec<u8>> {
    let (head, tail) = text.split_at(text.find('\n').unwrap() + 1);
    vec![
        text.into(),
        text.replace('\n', "\r\n").into(),
        text.replace('\n', "\r").into(),
        text.trim_end().into(),
        format!("\u{feff}{head}\u{feff}{tail}").into(),
        format!("\n# a comment\n{head}  \n\t// another\n{tail}\n\n").into(),
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        gzip(&format!("\u{feff}{text}")),
        [gzip(head), gzip(tail)].concat(),
    ]
}

/// Long enough to span many blocks.
fn long_run(line: impl Fn(usize) -> (usize, usize)) -> String {
    (0..120_000)
        .map(line)
        .map(|(query, rank)| format!("q{query} Q0 doc-{rank} {rank} {} t\n", 9999 - rank / 2))
        .collect()
}

#[track_caller]
fn assert_all_read_as(command: &str, clean: &str, forms: &[&str]) {
    let folder = Folder::new();
    let expected = folder.write("file", clean).ok(command);
    for bytes in forms.iter().chain([&clean]).flat_map(|form| saved_forms(form)) {
        assert_eq!(folder.write("file", &bytes).ok(command), expected, "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn every_form_of_a_run_reads_alike() {
    let forms = [
        &*A.replace(' ', "\t"),
        &A.replace(" Q0 ", "   0 "),
        &format!("qid Q0 docno rank score tag\n{A}"),
        "1 Q0 z 2 +1.0 a\n2 Q0 7 1 1e0 a\n1 Q0 x 0 0.9E+1 a\n2 Q0 007 0 2. a\n1 Q0 y 1.0 5 a\n",
        "{\"1\": {\"x\": 9, \"y\": 5.0, \"z\": 1e0},\n \"2\": {\"007\": 2, \"\\u0037\": 1}}\n",
        "{\"1\": {\"x\": 9, \"y\": 5, \"z\": 1}}\n{\"2\": {\"007\": 2, \"7\": 1}}\n",
    ];
    assert_all_read_as("fuse a=file b.run --fusion sum --explain", A, &forms);
}

#[test]
fn every_form_of_judgments_reads_alike() {
    let forms = [
        "query-id\tcorpus-id\tscore\n1\ty\t2\n1\tz\t1\n1\tx\t0\n2\t\"7\"\t1\n",
        "Score,Query_ID,Doc_ID\n2,1,y\n1,1,z\n,,\n0,1,x\n1,2,7\n",
        "2 7 1\n1 y 2.0\n1 z 1\n1 x 0\n1 z 1\n",
        "{\"1\": {\"y\": 2, \"z\": 1.0, \"x\": 0},\n\"2\": {\"7\": 1}}\n",
    ];
    assert_all_read_as("eval --qrels file a.run -m ndcg,judged --per-query", QRELS, &forms);
}

#[test]
fn every_form_of_requests_reads_alike() {
    let whole =
        r#"{"query_id": "1", "request": {"top_k": 2, "lists": [{"name": "a", "ids": ["x", "y", "z"]}]}}"#;
    let other = r#"{"query_id": "2", "request": {"lists": [{"ids": ["w"]}]}}"#;
    let first =
        r#"{"queryId": "1", "more": true, "request": {"topK": 2, "lists": [{"name": "a", "ids": ["x"]}]}}"#;
    let rest = r#"{"queryId": "1", "more": true, "request": {"lists": [{"name": "a", "ids": ["y", "z"]}]}}"#;
    let clean = format!("{whole}\n{other}\n");
    let forms = [
        &*format!("{first}\n{other}\n{rest}\n"),
        &clean.replace(", ", ",\n  "),
        &format!("[{whole},\n{other}]"),
    ];
    assert_all_read_as("fuse --requests file", &clean, &forms);
}

#[test]
fn the_order_of_a_long_runs_lines_changes_nothing() {
    let folder = Folder::new();
    folder.write("grouped", long_run(|at| (at / 3000, at % 3000)));
    folder.write("interleaved", gzip(&long_run(|at| (at % 40, 2999 - at / 40))));
    let expected = folder.ok("fuse grouped");
    assert_eq!(expected.lines().count(), 120_000);
    assert!(folder.ok("fuse interleaved") == expected);
}

#[test]
fn a_broken_file_is_named_with_its_line_and_leaves_no_output() {
    let long = long_run(|at| (at / 3000, at % 3000));
    let runs: &[(&[u8], &str)] = &[
        (b"1 Q0 x 1 9 a\n\n1 Q0 y 2 8", "bad:3: a run has 6 columns"),
        (b"1 Q0 doc 7 1 9 a", "bad:1: a run has 6 columns"),
        (b"1 Q0 x 0.75 1 a", "bad:1: the rank (column 4) must be a whole number"),
        (b"1 Q0 x 1 0,75 a", "bad:1: the score (column 5) must be a number, got \"0,75\""),
        (b"1 Q0 x 1 NaN a", "bad:1: the score must be a finite number"),
        (b"#\n1 Q0 caf\xe9 1 1 a", "bad:2: is not UTF-8"),
        (b"# nothing\n", "bad:1: the file holds no results"),
        (b"{\"1\": {\n\"x\": null}}", "bad:2: bad JSON"),
        (b"{\"1\": {\"\": 1}}", "an id must have 1 to"),
        (b"{\"1\":\n{\"x\": 1", "bad:2: the JSON is cut off"),
        (&[long.as_bytes(), b"oops\n"].concat(), "bad:120001: a run has 6 columns"),
        (&gzip(&long)[..200_000], "the gzip data is cut off"),
        (&gzip(A)[..gzip(A).len() - 4], "the gzip data is cut off"),
    ];
    let folder = Folder::new();
    folder.write("old", "precious");
    for (bytes, message) in runs {
        folder.write("bad", bytes).refuses("fuse a.run bad --output new", message);
    }
    for (text, message) in [
        ("1 0 x 1\n1 0 y 0.5", "bad:2: the grade must be a whole number, got \"0.5\""),
        ("1 0 x 1\n1 0 2", "bad:2: the first line has 4 columns, and this one 3"),
        ("1 0 x 1\n1 0 x 2", "bad:2: \"x\" is graded 2 for query \"1\", and 1 earlier"),
        ("query-id\tcorpus-id\tscore\n\n#\n1\tx\tyes", "bad:4: the grade must be"),
        (A, "bad:1: qrels have 4 columns"),
    ] {
        folder.write("bad", text).refuses("eval --qrels bad a.run --report new", message);
    }
    for (text, message) in [
        ("{}\n\n{\"request\":\n{\"topk\": 1}}", "bad:4: bad JSON"),
        (
            "{}\n{\"request\": {\"lists\": [{\"ids\": [\"\"]}]}}",
            "bad:2: query \"\": lists[0].ids[0]: must not be empty",
        ),
        (
            "{}\n{\"query_id\": \"q\", \"request\": {\"top_k\": 0}}",
            "bad:2: query \"q\": top_k: must be at least 1",
        ),
    ] {
        folder.write("bad", text).refuses("fuse --requests bad --json --output old", message);
    }
    assert_eq!(folder.read("old"), "precious");
    assert_eq!(
        std::fs::read_dir(&folder.0).unwrap().count(),
        5,
        "only the inputs and the old file are there"
    );
}

#[test]
fn standard_input_is_a_run() {
    let folder = Folder::new();
    let output =
        folder.command("fuse - b.run").stdin(File::open(folder.path("a.run")).unwrap()).output().unwrap();
    assert_eq!(String::from_utf8(output.stdout).unwrap(), folder.ok("fuse a.run b.run"));
    folder.refuses("eval --qrels - -", "only one file can be standard input");
}

#[test]
fn a_closed_pipe_is_a_quiet_success() {
    let folder = Folder::new();
    for line in ["fuse a.run b.run", "rank a.run --json", "eval --qrels qrels.txt a.run", "completions bash"]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = folder.command(line).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{line}: {output:?}");
    }
}

#[test]
fn runs_are_named_after_their_files() {
    let folder = Folder::new();
    folder.write("k1=0.9.run.gz", gzip(A)).write("a.json", A);
    let runs = folder.json("eval --qrels qrels.txt --json k1=0.9.run.gz other=a.run")["runs"].take();
    assert_eq!(Vec::from_iter(runs.as_object().unwrap().keys()), ["k1=0.9", "other"]);
    assert_eq!(
        folder.ok("fuse k1=0.9.run.gz b.run --weight k1=0.9=2"),
        folder.ok("fuse a.run b.run --weight a=2")
    );
    folder.refuses("fuse a.run a.json", "are both named \"a\"; name each as NAME=FILE");
}

#[test]
fn an_output_never_replaces_an_input() {
    let folder = Folder::new();
    folder.refuses("fuse a.run b.run -o ./a.run", "write to a new one");
    folder.refuses("eval --qrels qrels.txt a.run --report qrels.txt", "write to a new one");
    assert_eq!((&*folder.read("a.run"), &*folder.read("qrels.txt")), (A, QRELS));
}

#[test]
fn an_output_named_gz_is_gzipped() {
    let folder = Folder::new();
    folder.ok("fuse a.run b.run -o out.run.gz");
    let unpacked =
        std::io::read_to_string(flate2::read::GzDecoder::new(File::open(folder.path("out.run.gz")).unwrap()));
    assert_eq!(unpacked.unwrap(), folder.ok("fuse a.run b.run"));
}
