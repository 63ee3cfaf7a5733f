//! `tune`, on invented data. Real data is in `tests/offline`.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use rankmeld::config::{Settings, parse};
use serde_json::{Value, json};

use super::Folder;
use crate::support::{Server, ids};

const TUNE: &str = "tune --qrels qrels.txt good.run bad.run --lower-is-better good";

/// Twelve queries. The distances of `good` put the relevant document first, and `bad` lacks it.
fn lopsided() -> Folder {
    let each = |lines: &str| String::from_iter((0..12).map(|query| lines.replace('?', &query.to_string())));
    let folder = Folder::new();
    folder.write("qrels.txt", each("? 0 hit 1\n"));
    folder.write("good.run", each("? Q0 hit 1 0.1 t\n? Q0 x 2 0.2 t\n? Q0 y 3 0.3 t\n"));
    folder.write("bad.run", each("? Q0 y 1 9 t\n? Q0 x 2 8 t\n"));
    folder
}

fn settings(text: &str) -> Settings {
    parse("c.toml".as_ref(), text.as_bytes()).unwrap().settings
}

#[test]
fn the_sample_gains_and_its_profile_gives_the_fitted_score() {
    let folder = Folder::new();
    for file in ["qrels.txt", "keyword.run", "vector.run"] {
        fs::copy(format!("{}/examples/sample/{file}", env!("CARGO_MANIFEST_DIR")), folder.path(file))
            .unwrap();
    }
    let command = "tune --qrels qrels.txt keyword.run vector.run --json";
    let found = folder.json(&format!("{command} --output c.toml"));
    assert_eq!(found["recommend"], "tuned");
    assert!(
        found["interval"][0].as_f64() > Some(0.0) && found["held_out"].as_f64() > found["default"].as_f64()
    );
    assert!(
        folder
            .read("c.toml")
            .contains(&format!("{:.4} tuned and held out", found["held_out"].as_f64().unwrap()))
    );

    folder.ok("fuse keyword.run vector.run -o default.run");
    folder.ok("fuse keyword.run vector.run --config c.toml --profile tuned -o fitted.run");
    let measured = folder.json("eval --qrels qrels.txt default.run fitted.run vector.run --json");
    for (run, value) in
        [("default", &found["default"]), ("fitted", &found["fitted"]), ("vector", &found["lists"]["vector"])]
    {
        assert_eq!(measured["runs"][run]["ndcg@10"], *value, "{run}");
    }
    let one_core = folder.command(command).env("RAYON_NUM_THREADS", "1").output().unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&one_core.stdout).unwrap(), found);
    assert_eq!(folder.json(&format!("{command} --config c.toml --profile tuned"))["recommend"], "default");
}

#[tokio::test]
async fn a_served_profile_needs_only_the_lists_names() {
    let folder = lopsided();
    folder.ok(&format!("{TUNE} --kind good=page --kind bad=page --output c.toml"));
    let server = Server::with_config(&folder.read("c.toml"));
    let lists = json!([{"name": "bad", "ids": ["y", "x"], "scores": [9, 8]}, {"name": "good", "ids": ["hit", "x", "y"], "scores": [0.1, 0.2, 0.3]}]);
    let answer =
        server.client().await.call("Rank", json!({"profile": "tuned", "lists": lists})).await.unwrap();
    assert_eq!((&*ids(&answer)[0], &answer["results"][0]["kind"]), ("hit", &json!("page")));
}

#[test]
fn a_gain_on_a_few_queries_is_noise_and_the_present_settings_are_written() {
    let folder = lopsided();
    folder.write("qrels.txt", "0 0 hit 1\n1 0 hit 1\n2 0 hit 1\n3 0 hit 1\n4 0 hit 1\n");
    assert!(folder.ok(&format!("{TUNE} --output c.toml")).contains("Keep the present settings"));
    let kept = folder.ok("fuse good.run bad.run --config c.toml --profile tuned");
    assert_eq!(kept, folder.ok("fuse good.run bad.run --lower-is-better good"));
}

#[test]
fn signal_weights_are_searched() {
    let request = |query: usize| {
        let documents = json!([
            {"id": "hit", "signals": {"trust": 0.9, "hype": 0.1, "views": 50}},
            {"id": "x", "signals": {"trust": 0.2, "hype": 0.9}}
        ]);
        let request = json!({"lists": [{"ids": ["x", "hit"], "scores": [1.0, 0.9]}], "documents": documents, "signals": [{"name": "hype", "weight": 0.1}]});
        format!("{}\n", json!({"query_id": query.to_string(), "request": request}))
    };
    let folder = lopsided();
    let found = folder
        .write("q", String::from_iter((0..12).map(request)))
        .json("tune --qrels qrels.txt --requests q --json -o c.toml");
    assert_eq!((&found["recommend"], &found["held_out"]), (&json!("tuned"), &json!(1.0)));
    assert!(
        settings(&folder.read("c.toml")).profiles["tuned"]
            .signals
            .iter()
            .any(|signal| signal.name == "trust")
    );
    let notes = found["notes"].to_string();
    assert!(notes.contains("views") && notes.contains("The requests set signals"), "{notes}");
}

#[test]
fn a_profile_cannot_drop_the_last_signal_of_broker_and_is_not_measured_as_if_it_could() {
    let request = json!({
        "lists": [{"ids": ["hit", "x"], "scores": [1.0, 0.99]}],
        "documents": [{"id": "x", "signals": {"hype": 1}}]
    });
    let folder = lopsided();
    let line = |query: usize| json!({"query_id": query.to_string(), "request": request}).to_string();
    folder
        .write("q", String::from_iter((0..12).map(line)))
        .write("c.toml", "broker.signals.hype.weight = 0.9");
    let found = folder.json("tune --qrels qrels.txt --requests q --config c.toml -o c.toml --json");
    folder.ok("rank --requests q --config c.toml --profile tuned -o served.run");
    assert_eq!(
        folder.json("eval --qrels qrels.txt served.run --json")["runs"]["served"]["ndcg@10"],
        found["fitted"]
    );
}

#[test]
fn output_keeps_every_byte_and_the_link_and_the_permissions() {
    let folder = lopsided();
    let old =
        "\u{feff}# ours\r\n[profiles.other] # kept\r\ntop_k   = 3\r\n\r\n[limits]\r\nmax_lists = 9\r\n# last";
    folder.write("real.toml", old);
    fs::set_permissions(folder.path("real.toml"), Permissions::from_mode(0o640)).unwrap();
    symlink("real.toml", folder.path("link.toml")).unwrap();
    folder.ok(&format!("{TUNE} --output link.toml --name new.one"));
    let new = folder.read("real.toml");
    assert!(new.starts_with(old) && !new.replace("\r\n", "").contains('\n'), "{new:?}");
    assert_eq!(Vec::from_iter(settings(&new).profiles.keys()), ["new.one", "other"]);
    assert!(folder.path("link.toml").is_symlink());
    assert_eq!(fs::metadata(folder.path("real.toml")).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_profile_of_the_same_name_is_refused_or_kept_aside() {
    let folder = lopsided();
    for old in [
        "# ours\n[profiles.tuned]\ntop_k = 3 # why\n[broker]\n[profiles.tuned.lists.good]\n",
        "# ours\nprofiles = { tuned = { top_k = 3 } } # why\n[broker]\n",
        "# ours\nprofiles.tuned.top_k = 3 # why\n",
        "[profiles]\n# ours\ntuned = { top_k = 3 } # why\n",
    ] {
        folder.write("c.toml", old).refuses(&format!("{TUNE} -o c.toml"), "already has a profile \"tuned\"");
        assert_eq!(folder.read("c.toml"), old);
        folder.ok(&format!("{TUNE} -o c.toml --replace"));
        folder.ok(&format!("{TUNE} -o c.toml --replace"));
        let text = folder.read("c.toml");
        let profiles = settings(&text).profiles;
        assert!(text.contains("# ours") && text.contains("# why"), "{text}");
        assert_eq!(profiles["tuned-old-1"], settings(old).profiles["tuned"]);
        assert_eq!(profiles["tuned-old-2"], profiles["tuned"]);
    }
}

#[test]
fn an_output_that_is_no_configuration_is_left_alone() {
    let folder = lopsided();
    folder
        .write("notes", "[package]\n")
        .refuses(&format!("{TUNE} -o notes"), "notes:1: package: unknown key");
    assert_eq!(folder.read("notes"), "[package]\n");
    folder.refuses(&format!("{TUNE} -o same --report same"), "write to a new one");
}

#[test]
fn what_cannot_be_tuned_says_why() {
    let folder = lopsided();
    folder.refuses("tune --qrels qrels.txt bad.run", "there is nothing to tune");
    folder.refuses("tune --qrels qrels.txt a.run b.run", "share 2 queries, too few for 5 folds");
    folder.refuses(
        &format!("{TUNE} --fusion average"),
        "run \"good\" and run \"bad\" differ in direction or weight",
    );
}
