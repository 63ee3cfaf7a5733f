//! The configuration file, through `check`, `fuse` and the server.

use prost::Message;
use rankmeld::config::{parse, profile_toml};
use rankmeld::proto::RankRequest;
use serde_json::{Value, json};

use super::Folder;
use crate::support::{Server, from_json};

const EVERY_KEY: &str = include_str!("../../fixtures/every-key-0.1.toml");

fn request(json: &Value) -> RankRequest {
    RankRequest::decode(&*from_json("RankRequest", json)).unwrap()
}

#[tokio::test]
async fn a_file_of_release_0_1_keeps_its_meaning() {
    let server = Server::with_config(EVERY_KEY);
    let info = server.client().await.call("GetInfo", json!({})).await.unwrap();
    let defaults = json!({
        "normalization": "NORMALIZATION_GLOBAL", "combiner": {"max": {}}, "scaling": {"min_max": {}},
        "fusion": {"rrf": {"k": 20, "share_tied_ranks": true}}, "top_k": 100, "min_score": 0.01, "token_budget": 8000,
        "max_per_group": 4, "max_per_kind": {"mail": 9}, "mmr_lambda": 0.9, "signals": [{"name": "trust", "weight": 0.1}]
    });
    assert_eq!(request(&info["defaults"]), request(&defaults));
    let profiles = json!({
        "docs": {
            "normalization": "NORMALIZATION_PER_KIND", "combiner": {"log_sum_exp": {"temperature": 50}},
            "scaling": {"min_max": {"min": -1, "max": 1, "flat": 0.5}}, "fusion": {"sum": {"missing": -0.5}},
            "top_k": 10, "min_score": 0.2, "token_budget": 4000, "max_per_group": 2, "mmr_lambda": 0.7,
            "max_per_kind": {"mail": 0, "wiki page": 3},
            "lists": [
                {"name": "keyword", "weight": 0.3, "direction": "DIRECTION_LOWER_IS_BETTER", "floor": -2, "kind": "wiki page",
                 "rrf_k": 10, "combiner": {"weighted_top_k": {"k": 3, "decay": 0.5, "normalize": true}},
                 "scaling": {"z_score": {"population": true}}},
                {"name": "vector.v2", "direction": "DIRECTION_HIGHER_IS_BETTER", "combiner": {"sum": {}},
                 "scaling": {"dbsf": {"population": true, "flat": 0}}}
            ],
            "signals": [{"name": "age", "weight": 0.2, "missing": 0.5,
                         "decay": {"half_life": 30, "origin": 0, "shape": "DECAY_SHAPE_GAUSSIAN"}}]
        },
        "arrays": {
            "fusion": {"weighted": {"avg_weight": 0.5, "max_weight": 0.25, "hit_weight": 0.25}},
            "scaling": {"arctan": {"one_sided": true}},
            "lists": [{"name": "one", "direction": "DIRECTION_HIGHER_IS_BETTER", "combiner": {"avg": {}}}],
            "signals": [
                {"name": "age", "weight": 0.1, "decay": {"half_life": 1, "origin": 2, "shape": "DECAY_SHAPE_LINEAR"}},
                {"name": "distance", "weight": 0.1, "decay": {"half_life": 1, "origin": 0, "shape": "DECAY_SHAPE_EXPONENTIAL"}}
            ]
        },
        "average": {"fusion": {"average": {}}, "scaling": {"raw": {}}},
        "maximum": {"fusion": {"maximum": {}}, "scaling": {"max": {}}},
        "comb_mnz": {"fusion": {"comb_mnz": {}}, "scaling": {"l2": {}}},
        "sigmoid": {"scaling": {"sigmoid": {}}},
        "empty": {}
    });
    assert_eq!(info["profiles"].as_object().unwrap().len(), 7);
    for (name, profile) in profiles.as_object().unwrap() {
        assert_eq!(request(&info["profiles"][name]), request(profile), "{name}");
    }
    for (key, value) in EVERY_KEY.parse::<toml_edit::DocumentMut>().unwrap()["limits"].as_table().unwrap() {
        assert_eq!(info["limits"][key], value.as_integer().unwrap(), "{key}");
    }
}

#[test]
fn a_written_profile_reads_back_the_same() {
    let read = |text: &str| parse("c.toml".as_ref(), text.as_bytes()).unwrap().settings.profiles;
    for profile in read(EVERY_KEY).into_values() {
        let name = "a \"name\"\n[limits]";
        assert_eq!(read(&profile_toml(name, &profile))[name], profile);
    }
}

#[test]
fn check_takes_a_file_as_editors_save_it() {
    let windows = format!("\u{feff}{}", EVERY_KEY.replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [windows.into_bytes(), utf16] {
        assert!(Folder::new().write("c.toml", bytes).ok("check c.toml").contains("\"docs\""));
    }
}

#[test]
fn check_fails_on_a_fallback_that_fuse_only_warns_of() {
    let folder = Folder::new();
    folder
        .write("c.toml", "[broker]\nfusion = 'summ'")
        .refuses("check c.toml", "c.toml:2: broker.fusion: unknown value \"summ\"");
    let output = folder.command("fuse a.run b.run --config c.toml").output().unwrap();
    assert_eq!(output.stdout, folder.ok("fuse a.run b.run").as_bytes());
    assert!(String::from_utf8(output.stderr).unwrap().contains("the nearest is \"sum\""));
    folder.refuses("check none.toml", "cannot read none.toml");
}

#[test]
fn flags_win_over_the_profile_and_the_profile_over_broker() {
    let folder = Folder::new();
    let config = "[broker]\nfusion = 'comb_mnz'\ntop_k = 2\n[profiles.p]\nfusion = 'sum'\nlists.a.weight = 3\nlists.b = {}";
    folder.write("c.toml", config);
    for (flags, spelled_out) in [
        ("", "--fusion comb_mnz --top-k 2"),
        ("--profile p", "--fusion sum --top-k 2 --weight a=3"),
        ("--profile p --fusion rrf --weight a=2", "--top-k 2 --weight a=2"),
    ] {
        let configured = folder.ok(&format!("fuse a.run b.run --config c.toml {flags}"));
        assert_eq!(configured, folder.ok(&format!("fuse a.run b.run {spelled_out}")));
    }
    folder.refuses("fuse a.run --config c.toml --profile q", "the profiles are: \"p\"");
    folder
        .refuses("fuse c=a.run --config c.toml --profile p", "\"c\" is not among the lists of profile \"p\"");
}
