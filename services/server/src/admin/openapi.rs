//! The OpenAPI document, made from the operations' types.

use flotilla_control::api::{Method, Opening, Operation, Route};
use flotilla_workflows::{Problem, TeamRole};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

pub(super) struct Document {
    schemas: SchemaGenerator,
    paths: Value,
}

fn content(media_type: &str, schema: Value) -> Value {
    json!({ media_type: { "schema": schema } })
}

impl Document {
    pub(super) fn new() -> Self {
        let settings = SchemaSettings::draft2020_12()
            .with(|settings| settings.definitions_path = "/components/schemas".into());
        Self { schemas: settings.into_generator(), paths: json!({}) }
    }

    fn add(
        &mut self,
        method: &str,
        path: &str,
        role: Option<TeamRole>,
        summary: &str,
        reply: Value,
    ) -> &mut Value {
        let error = json!({ "type": "object", "required": ["error"], "properties": { "error": self.schemas.subschema_for::<Problem>() } });
        let failure = "400 bad input, 401 no valid token, 403 lack of a right, 409 refused by a rule, 413 too large, 503 the environment failed";
        self.paths[path][method] = json!({
            "operationId": format!("{method}{}", path.trim_start_matches("/api/v1").replace(['/', '-'], "_")),
            "summary": summary,
            "x-role": role,
            "responses": {
                "200": { "description": "Done", "content": reply },
                "default": { "description": failure, "content": content("application/json", error) },
            },
        });
        &mut self.paths[path][method]
    }

    fn describe<O: Operation>(&mut self) -> &mut Value {
        let route = O::route();
        let reply = content("application/json", json!(self.schemas.subschema_for::<O::Reply>()));
        let can_wait = O::Reply::json_schema(&mut self.schemas).pointer("/properties/proposal").is_some();
        let method = if route.method == Method::Get { "get" } else { "post" };
        let described = self.add(method, &route.path, Some(route.role), &route.summary, reply.clone());
        if can_wait {
            described["responses"]["202"] =
                json!({ "description": "It waits, as a proposal", "content": reply });
        }
        described
    }

    fn body<O: Operation>(&mut self) -> Value {
        let mut schema = O::json_schema(&mut self.schemas).to_value();
        schema["properties"]["reason"] =
            json!({ "type": ["string", "null"], "description": "Why, for the log." });
        schema
    }

    fn parameters<Q: JsonSchema>(&mut self) -> Value {
        let schema = Q::json_schema(&mut self.schemas).to_value();
        let parameters = schema["properties"].as_object().into_iter().flatten().map(|(name, own)| {
            let required = schema["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
            json!({ "in": "query", "name": name, "required": required, "schema": own })
        });
        parameters.collect()
    }

    pub(super) fn download<Q: JsonSchema>(&mut self, route: &Route) {
        let reply = content("application/octet-stream", json!({}));
        self.add("get", &route.path, Some(route.role), &route.summary, reply)["parameters"] =
            self.parameters::<Q>();
    }

    pub(super) fn operation<O: Operation>(&mut self) {
        if O::route().method == Method::Get {
            self.describe::<O>()["parameters"] = self.parameters::<O>();
            return;
        }
        let body = self.body::<O>();
        let described = self.describe::<O>();
        described["requestBody"] = json!({ "required": true, "content": content("application/json", body) });
        let description = "Any unique text. A retry with the same key and body is not carried out again.";
        described["parameters"] = json!([{ "in": "header", "name": "Idempotency-Key", "description": description, "schema": { "type": "string" } }]);
    }

    pub(super) fn opening<O: Opening>(&mut self) {
        let body = content("application/json", json!(self.schemas.subschema_for::<O>()));
        let reply = content("application/json", json!(self.schemas.subschema_for::<O::Reply>()));
        let described = self.add("post", O::PATH, None, O::SUMMARY, reply);
        described["requestBody"] = json!({ "required": true, "content": body });
        described["security"] = json!([]);
    }

    pub(super) fn upload<O: Operation>(&mut self) {
        let files = json!({ "type": "array", "description": "In the order of the manifest, and after it.", "items": { "contentMediaType": "application/octet-stream" } });
        let parts = json!({ "type": "object", "required": ["manifest", "file"], "properties": { "manifest": self.body::<O>(), "file": files } });
        self.describe::<O>()["requestBody"] =
            json!({ "required": true, "content": content("multipart/form-data", parts) });
    }

    pub(super) fn text(&mut self, path: &str, role: TeamRole, summary: &str) {
        self.add(
            "get",
            path,
            Some(role),
            summary,
            content("application/openmetrics-text", json!({ "type": "string" })),
        );
    }

    pub(super) fn finish(mut self) -> Value {
        let description = "Each operation's `x-role` is the least role that may call it: viewer, responder or stager, manager, admin. It is null for the steps of signing in.";
        json!({
            "openapi": "3.1.0",
            "info": { "title": "Flotilla admin API", "version": env!("CARGO_PKG_VERSION"), "description": description },
            "security": [{ "token": [] }],
            "paths": self.paths,
            "components": {
                "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
                "schemas": self.schemas.take_definitions(true),
            },
        })
    }
}
