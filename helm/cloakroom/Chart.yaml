apiVersion: v2
name: cloakroom
description: gRPC services behind one stateless MCP endpoint
type: application
version: 0.1.0
appVersion: 0.1.0
# The preStop sleep action needs it.
kubeVersion: ">=1.30.0-0"
keywords: [mcp, grpc, gateway]
