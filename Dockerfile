# An image to build your own on: add the agent and the project's tools. docs/ci.md says how to start it.
FROM golang:1.26 AS build
WORKDIR /src
COPY . .
RUN make build

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates git && rm -rf /var/lib/apt/lists/*
RUN useradd --create-home --uid 1000 agent
COPY --from=build /src/bin/mirage-mount /usr/bin/
USER agent
WORKDIR /src
ENTRYPOINT ["mirage-mount"]
