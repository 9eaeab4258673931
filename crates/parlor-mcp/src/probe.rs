//! What a stranger's MCP endpoint speaks, and what it gets wrong. No tool is called.

use parlor_hub::board::words::{clip, count};
use parlor_net::outbound::Remote;
use parlor_net::probe::Findings;
use serde_json::json;

use crate::client::{Client, Entry, Error, Link};
use crate::{protocol, rpc};

pub async fn probe(remote: &Remote, send: Option<&str>) -> Result<Findings, String> {
    let link = || Link::http(remote.clone());
    let words = |error: Error| remote.redact(&error.to_string());
    let client = Client::connect(link()).await.map_err(words)?;
    let mut versions = vec![client.version];
    let mut findings = Findings::default();
    if client.version == protocol::MODERN {
        match Client::connect_legacy(link()).await {
            Ok(legacy) => versions.push(legacy.version),
            Err(_) => _ = findings.warning("It refuses `initialize`, with which most hosts open."),
        }
    }
    findings.fact("name", &client.name).fact("versions", versions.join(", "));

    match client.catalog().await {
        Ok(catalog) => {
            let named =
                |entries: &[Entry]| entries.iter().map(|entry| entry.name.clone()).collect();
            let tools: Vec<String> = catalog.tools.iter().map(|tool| tool.name.clone()).collect();
            let lists = [
                ("tools", tools),
                ("prompts", named(&catalog.prompts)),
                ("resources", named(&catalog.resources)),
            ];
            for (kind, names) in lists.iter().filter(|(_, names)| !names.is_empty()) {
                findings.fact(*kind, clip(&names.join(", "), 400));
            }
            for fault in &catalog.faults {
                findings.fault(format!("In its lists, {}.", remote.redact(fault)));
            }
            for tool in catalog.tools.iter().filter(|tool| tool.schema["type"] != "object") {
                findings
                    .fault(format!("The input schema of `{}` is not of type `object`.", tool.name));
            }
            let mute = catalog.tools.iter().filter(|tool| tool.description.is_empty()).count();
            if mute > 0 {
                findings
                    .warning(format!("It gives no description of {}.", count(mute as u64, "tool")));
            }
        }
        Err(error) => _ = findings.fault(format!("Its tools cannot be listed: {}.", words(error))),
    }
    match client.request("parlor/no-such-method", json!({})).await {
        Err(Error::Refused(error)) if error.code == rpc::METHOD_NOT_FOUND => {}
        _ => _ = findings.warning("It does not answer an unknown method with error -32601."),
    }
    if send.is_some() {
        findings.warning("Nothing was sent: MCP has no plain messages, and a probe calls no tool.");
    }
    Ok(findings)
}
