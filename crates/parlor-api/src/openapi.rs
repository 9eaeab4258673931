//! The OpenAPI description.

use parlor_wire::ErrorBody;
use parlor_wire::frames::{HubFrame, WorkerFrame};
use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use crate::PREFIX;
use crate::routes::{self, Payload, Route};

pub(crate) fn describe(base_url: &str) -> Value {
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut schemas = settings.into_generator();
    let mut paths = Value::Object(Map::new());
    for route in routes::all() {
        paths[format!("{PREFIX}{}", route.path)][route.method] = operation(&route, &mut schemas);
    }
    // OpenAPI cannot attach frames to a WebSocket, so they are only among the schemas.
    schemas.subschema_for::<WorkerFrame>();
    schemas.subschema_for::<HubFrame>();
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Parlor", "version": env!("CARGO_PKG_VERSION"), "license": {"name": "Apache-2.0", "identifier": "Apache-2.0"}},
        "servers": [{"url": base_url}],
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": schemas.take_definitions(true),
        },
    })
}

fn operation(route: &Route, schemas: &mut SchemaGenerator) -> Value {
    let words = route.summary.to_lowercase().replace("'s", "");
    let name: Vec<&str> =
        words.split(' ').filter(|word| !["a", "an", "the"].contains(word)).collect();
    let mut operation = json!({
        "operationId": name.join("_"),
        "summary": route.summary,
        "parameters": parameters(route, schemas),
    });
    if let Some(takes) = &route.takes {
        operation["requestBody"] = json!({"required": true, "content": content(takes, schemas)});
    }
    let (responses, gives) = (&mut operation["responses"], content(&route.gives, schemas));
    match route.gives {
        Payload::WebSocket => {
            responses["101"] = json!({"description": "`WorkerFrame`s in, and `HubFrame`s out"})
        }
        _ => responses["200"] = json!({"description": "Done", "content": gives}),
    }
    if route.creates {
        responses["201"] = json!({"description": "Made", "content": gives});
    }
    let error = Payload::Json(SchemaGenerator::subschema_for::<ErrorBody>);
    responses["default"] = json!({"description": "Refused", "content": content(&error, schemas)});
    operation
}

fn parameters(route: &Route, schemas: &mut SchemaGenerator) -> Vec<Value> {
    let in_path =
        route.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
    let mut parameters: Vec<Value> =
        in_path.map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}})).collect();
    let query = route.query.map(|schema_of| schema_of(schemas));
    let fields = query.iter().filter_map(|query| query.get("properties")?.as_object()).flatten();
    parameters.extend(
        fields.map(|(name, schema)| json!({"name": name, "in": "query", "schema": schema})),
    );
    parameters
}

fn content(payload: &Payload, schemas: &mut SchemaGenerator) -> Value {
    match payload {
        Payload::Json(schema_of) => json!({"application/json": {"schema": schema_of(schemas)}}),
        Payload::Events(schema_of) => json!({"text/event-stream": {"schema": schema_of(schemas)}}),
        Payload::Bytes => json!({"application/octet-stream": {}}),
        Payload::WebSocket => Value::Null,
    }
}
