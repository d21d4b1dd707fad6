//! The admin API's description. Scripts are written against it, so each change to it is reviewed.

use serde_json::json;

use crate::support::Team;

#[test]
fn the_openapi_document_is_the_reviewed_one() {
    let mut document = Team::new("").send(None, "GET", "/api/openapi.json", &[], &[]).json();
    assert_eq!(document["info"]["version"], env!("CARGO_PKG_VERSION"));
    document["info"]["version"] = json!("VERSION");
    insta::with_settings!({ prepend_module_to_snapshot => false }, {
        insta::assert_snapshot!("openapi", format!("{document:#}"));
    });
}
