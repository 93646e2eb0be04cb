openapi: 3.1.0
info:
  title: mirage-mount
  version: "1"
  description: Workspaces in which every file call, command and connection is judged. The manual is http-api.md.
servers:
  - url: http://127.0.0.1:8765/v1
paths:
  /health:
    get:
      operationId: health
      summary: Say that the server is up
      security: []
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Health"}}}
        default: {$ref: "#/components/responses/Failure"}
  /shutdown:
    post:
      operationId: shutDown
      summary: Stop, once the running lines have ended
      security: [{operator: []}]
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Health"}}}
        default: {$ref: "#/components/responses/Failure"}
  /metrics:
    get:
      operationId: getMetrics
      summary: Metrics for Prometheus
      security: [{operator: []}]
      responses:
        "200":
          description: OK
          content: {text/plain: {}}
        default: {$ref: "#/components/responses/Failure"}
  /workspaces:
    get:
      operationId: listWorkspaces
      summary: List the workspaces
      security: [{operator: []}]
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Workspace"}}}}
        default: {$ref: "#/components/responses/Failure"}
    post:
      operationId: createWorkspace
      summary: Create a workspace; 200 if it exists with the same config
      security: [{operator: []}]
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/NewWorkspace"}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Workspace"}}}
        "201":
          description: Created
          content: {application/json: {schema: {$ref: "#/components/schemas/Workspace"}}}
        default: {$ref: "#/components/responses/Failure"}
  /workspaces/load:
    post:
      operationId: loadWorkspace
      summary: Create a workspace from a snapshot
      security: [{operator: []}]
      requestBody:
        content:
          multipart/form-data:
            schema:
              type: object
              required: [snapshot]
              properties:
                request: {$ref: "#/components/schemas/Copy"}
                snapshot: {type: string, contentMediaType: application/x-tar}
      responses:
        "201":
          description: Created
          content: {application/json: {schema: {$ref: "#/components/schemas/Workspace"}}}
        default: {$ref: "#/components/responses/Failure"}
  /workspaces/{workspace}:
    get:
      operationId: getWorkspace
      summary: Describe a workspace
      security: [{operator: []}]
      parameters:
        - $ref: "#/components/parameters/workspace"
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Workspace"}}}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: deleteWorkspace
      summary: End its calls and close it
      security: [{operator: []}]
      parameters:
        - $ref: "#/components/parameters/workspace"
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Workspace"}}}
        default: {$ref: "#/components/responses/Failure"}
  /workspaces/{workspace}/close:
    post:
      operationId: closeWorkspace
      summary: The same as deleting it
      security: [{operator: []}]
      parameters:
        - $ref: "#/components/parameters/workspace"
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Workspace"}}}
        default: {$ref: "#/components/responses/Failure"}
  /workspaces/{workspace}/cancel:
    post:
      operationId: cancelCalls
      summary: End the calls of one session, or without session_id of all
      security: [{operator: []}, {session: []}]
      parameters:
        - $ref: "#/components/parameters/workspace"
        - $ref: "#/components/parameters/session_id"
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Cancelled"}}}
        default: {$ref: "#/components/responses/Failure"}
  /workspaces/{workspace}/kill:
    post:
      operationId: killCalls
      summary: The same as cancel
      security: [{operator: []}, {session: []}]
      parameters:
        - $ref: "#/components/parameters/workspace"
        - $ref: "#/components/parameters/session_id"
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Cancelled"}}}
        default: {$ref: "#/components/responses/Failure"}
  /workspaces/{workspace}/clone:
    post:
      operationId: cloneWorkspace
      summary: Copy a workspace with its sessions and ram files
      security: [{operator: []}]
      parameters:
        - $ref: "#/components/parameters/workspace"
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Copy"}}}
      responses:
        "201":
          description: Created
          content: {application/json: {schema: {$ref: "#/components/schemas/Workspace"}}}
        default: {$ref: "#/components/responses/Failure"}
  /workspaces/{workspace}/snapshot:
    get:
      operationId: getSnapshot
      summary: Download a snapshot
      security: [{operator: []}]
      parameters:
        - $ref: "#/components/parameters/workspace"
      responses:
        "200":
          description: OK
          content: {application/x-tar: {}}
        default: {$ref: "#/components/responses/Failure"}
  /workspaces/{workspace}/profiles/{name}:
    put:
      operationId: putProfile
      summary: Add or replace a profile
      security: [{operator: []}]
      parameters:
        - $ref: "#/components/parameters/workspace"
        - $ref: "#/components/parameters/name"
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Config"}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Config"}}}
        default: {$ref: "#/components/responses/Failure"}
  /workspaces/{workspace}/sessions:
    get:
      operationId: listSessions
      summary: List the sessions
      security: [{operator: []}]
      parameters:
        - $ref: "#/components/parameters/workspace"
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Session"}}}}
        default: {$ref: "#/components/responses/Failure"}
    post:
      operationId: createSession
      summary: Start a session
      security: [{operator: []}]
      parameters:
        - $ref: "#/components/parameters/workspace"
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/NewSession"}}}
      responses:
        "201":
          description: Created
          content: {application/json: {schema: {$ref: "#/components/schemas/Session"}}}
        default: {$ref: "#/components/responses/Failure"}
  /workspaces/{workspace}/sessions/{session}:
    patch:
      operationId: patchSession
      summary: Put a session under a profile as it now stands
      security: [{operator: []}]
      parameters:
        - $ref: "#/components/parameters/workspace"
        - $ref: "#/components/parameters/session"
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/SessionPatch"}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Session"}}}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: deleteSession
      summary: End a session and its token
      security: [{operator: []}]
      parameters:
        - $ref: "#/components/parameters/workspace"
        - $ref: "#/components/parameters/session"
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Session"}}}
        default: {$ref: "#/components/responses/Failure"}
  /workspaces/{workspace}/shell:
    post:
      operationId: runLine
      summary: Run or explain a line
      description: >-
        It runs after the session's earlier lines, and a client that disconnects cancels it. A line that fails or is refused is still a 200: see
        exit_code and refusal. Bytes of output that are not UTF-8 arrive as U+FFFD.
      security: [{operator: []}, {session: []}]
      parameters:
        - $ref: "#/components/parameters/workspace"
        - $ref: "#/components/parameters/session_id"
        - $ref: "#/components/parameters/explain"
        - $ref: "#/components/parameters/stream"
        - $ref: "#/components/parameters/background"
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Line"}}}
      responses:
        "200":
          description: OK
          content:
            application/json: {schema: {anyOf: [{$ref: "#/components/schemas/LineResult"}, {$ref: "#/components/schemas/LineExplanation"}]}}
            application/x-ndjson: {schema: {anyOf: [{$ref: "#/components/schemas/StreamPart"}, {$ref: "#/components/schemas/LineResult"}]}}
        "202":
          description: Accepted
          content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}
        default: {$ref: "#/components/responses/Failure"}
  /workspaces/{workspace}/vfs/{call}:
    post:
      operationId: callFile
      summary: Make or explain a file call
      description: >-
        The path may be relative to the session's directory. Beside it, read takes offset and length, and returns data. write, append and pwrite
        take data, and mode for a new file; pwrite takes offset. create and mkdir take mode, and mkdir parents. truncate takes length, setattr
        mode and mtime, and rename and symlink target. The calls on extended attributes take name and data. stat returns stat; readdir,
        list_files and listxattr names; readlink target; exists, is_dir and is_file result. A hidden path explains as allow.
      security: [{operator: []}, {session: []}]
      parameters:
        - $ref: "#/components/parameters/workspace"
        - $ref: "#/components/parameters/call"
        - $ref: "#/components/parameters/session_id"
        - $ref: "#/components/parameters/explain"
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/FileCall"}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {anyOf: [{$ref: "#/components/schemas/FileResult"}, {$ref: "#/components/schemas/FileExplanation"}]}}}
        default: {$ref: "#/components/responses/Failure"}
  /workspaces/{workspace}/file:
    get:
      operationId: downloadFile
      summary: Stream a file's bytes
      description: >-
        It takes Range, If-Range and the other conditions. If a hook refuses a later read, the reply breaks off.
      security: [{operator: []}, {session: []}]
      parameters:
        - $ref: "#/components/parameters/workspace"
        - $ref: "#/components/parameters/session_id"
        - $ref: "#/components/parameters/path"
        - $ref: "#/components/parameters/range"
      responses:
        "200":
          description: OK
          content: {application/octet-stream: {}}
        "206":
          description: The range that was asked for
          content: {application/octet-stream: {}}
        "416":
          description: The range lies beyond the file
          content: {text/plain: {}}
        default: {$ref: "#/components/responses/Failure"}
    put:
      operationId: uploadFile
      summary: Make or replace a file, or write a range of it, from a stream of any size
      description: >-
        --max-body does not apply. With Content-Range it writes in place, and keeps the rest. A whole upload that breaks off changes nothing.
        Hooks see a body under 256 KiB as one write, and a larger one in pieces; if they refuse a later piece of a replacement, the file
        keeps the earlier ones.
      security: [{operator: []}, {session: []}]
      parameters:
        - $ref: "#/components/parameters/workspace"
        - $ref: "#/components/parameters/session_id"
        - $ref: "#/components/parameters/path"
        - $ref: "#/components/parameters/content_range"
      requestBody:
        content: {application/octet-stream: {}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/FileResult"}}}
        default: {$ref: "#/components/responses/Failure"}
  /workspaces/{workspace}/tools:
    get:
      operationId: listTools
      summary: List the tools with their arguments
      security: [{operator: []}, {session: []}]
      parameters:
        - $ref: "#/components/parameters/workspace"
        - $ref: "#/components/parameters/session_id"
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Tool"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /workspaces/{workspace}/tools/{tool}:
    post:
      operationId: callTool
      summary: Call a tool
      security: [{operator: []}, {session: []}]
      parameters:
        - $ref: "#/components/parameters/workspace"
        - $ref: "#/components/parameters/tool"
        - $ref: "#/components/parameters/session_id"
      requestBody:
        content: {application/json: {schema: {type: object}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/ToolResult"}}}
        default: {$ref: "#/components/responses/Failure"}
  /workspaces/{workspace}/mcp:
    post:
      operationId: sendMCP
      summary: Send a message of the Model Context Protocol
      security: [{operator: []}, {session: []}]
      parameters:
        - $ref: "#/components/parameters/workspace"
        - $ref: "#/components/parameters/session_id"
      requestBody:
        content: {application/json: {schema: {type: object}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {type: object}}}
        "202":
          description: Accepted
        default: {$ref: "#/components/responses/Failure"}
    get:
      operationId: listenMCP
      summary: Always 405, since the server starts no MCP message
      security: [{operator: []}, {session: []}]
      parameters:
        - $ref: "#/components/parameters/workspace"
        - $ref: "#/components/parameters/session_id"
      responses:
        "405":
          description: Method not allowed
          content: {application/json: {schema: {$ref: "#/components/schemas/Failure"}}}
        default: {$ref: "#/components/responses/Failure"}
  /workspaces/{workspace}/asks:
    get:
      operationId: listAsks
      summary: List the pending asks
      security: [{operator: []}]
      parameters:
        - $ref: "#/components/parameters/workspace"
        - $ref: "#/components/parameters/all"
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Ask"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /workspaces/{workspace}/asks/events:
    get:
      operationId: streamAsks
      summary: Receive the list of pending asks at each change
      security: [{operator: []}]
      parameters:
        - $ref: "#/components/parameters/workspace"
        - $ref: "#/components/parameters/approver"
      responses:
        "200":
          description: OK
          content: {text/event-stream: {}}
        default: {$ref: "#/components/responses/Failure"}
  /workspaces/{workspace}/asks/{id}:
    get:
      operationId: getAsk
      summary: One ask, with the content of its files
      security: [{operator: []}]
      parameters:
        - $ref: "#/components/parameters/workspace"
        - $ref: "#/components/parameters/id"
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Ask"}}}
        default: {$ref: "#/components/responses/Failure"}
    post:
      operationId: answerAsk
      summary: Answer an ask
      description: >-
        An unknown ask is a 404, one that has been answered a 409, and an answer that makes no sense a 422.
      security: [{operator: []}]
      parameters:
        - $ref: "#/components/parameters/workspace"
        - $ref: "#/components/parameters/id"
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Answer"}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Ask"}}}
        default: {$ref: "#/components/responses/Failure"}
  /workspaces/{workspace}/stage:
    post:
      operationId: manageStage
      summary: Serve the staging commands; its bodies may change in any release
      security: [{operator: []}]
      parameters:
        - $ref: "#/components/parameters/workspace"
      requestBody:
        content: {application/json: {schema: {type: object}}}
      responses:
        "200":
          description: OK
          content: {application/x-ndjson: {}}
        default: {$ref: "#/components/responses/Failure"}
  /workspaces/{workspace}/changes:
    get:
      operationId: getStaged
      summary: Report what is staged or awaits review
      security: [{operator: []}]
      parameters:
        - $ref: "#/components/parameters/workspace"
        - $ref: "#/components/parameters/all"
        - $ref: "#/components/parameters/patch"
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {type: object}}, text/x-diff: {}}
        default: {$ref: "#/components/responses/Failure"}
  /workspaces/{workspace}/changes/{action}:
    post:
      operationId: changeStaged
      summary: Apply, discard or undo
      security: [{operator: []}]
      parameters:
        - $ref: "#/components/parameters/workspace"
        - {name: action, in: path, required: true, schema: {type: string, enum: [apply, discard, undo]}}
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/ChangeRequest"}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Changed"}}}
        default: {$ref: "#/components/responses/Failure"}
  /workspaces/{workspace}/runs:
    get:
      operationId: listRuns
      summary: List the runs
      security: [{operator: []}]
      parameters:
        - $ref: "#/components/parameters/workspace"
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {type: array, items: {type: object}}}}
        default: {$ref: "#/components/responses/Failure"}
  /workspaces/{workspace}/runs/{run}:
    get:
      operationId: getRun
      summary: Describe a run, with its checkpoints
      security: [{operator: []}]
      parameters:
        - $ref: "#/components/parameters/workspace"
        - {name: run, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {type: object}}}
        default: {$ref: "#/components/responses/Failure"}
  /workspaces/{workspace}/runs/{run}/changes:
    get:
      operationId: getRunsChanges
      summary: Report what a run changed
      security: [{operator: []}]
      parameters:
        - $ref: "#/components/parameters/workspace"
        - {name: run, in: path, required: true, schema: {type: string}}
        - $ref: "#/components/parameters/all"
        - $ref: "#/components/parameters/patch"
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {type: object}}, text/x-diff: {}}
        default: {$ref: "#/components/responses/Failure"}
  /workspaces/{workspace}/runs/{run}/rollback:
    post:
      operationId: rollBack
      summary: Take a run back
      security: [{operator: []}]
      parameters:
        - $ref: "#/components/parameters/workspace"
        - {name: run, in: path, required: true, schema: {type: string}}
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/ChangeRequest"}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Changed"}}}
        default: {$ref: "#/components/responses/Failure"}
  /workspaces/{workspace}/log:
    get:
      operationId: getLog
      summary: Read the audit log
      security: [{operator: []}]
      parameters:
        - $ref: "#/components/parameters/workspace"
        - $ref: "#/components/parameters/denied"
      responses:
        "200":
          description: OK
          content: {application/x-ndjson: {}}
        default: {$ref: "#/components/responses/Failure"}
  /jobs:
    get:
      operationId: listJobs
      summary: List the jobs, without their results
      security: [{operator: []}, {session: []}]
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Job"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /jobs/{id}:
    get:
      operationId: getJob
      summary: One job
      security: [{operator: []}, {session: []}]
      parameters:
        - $ref: "#/components/parameters/id"
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: cancelJob
      summary: Cancel a job
      security: [{operator: []}, {session: []}]
      parameters:
        - $ref: "#/components/parameters/id"
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}
        default: {$ref: "#/components/responses/Failure"}
  /jobs/{id}/wait:
    post:
      operationId: waitForJob
      summary: Wait until a job ends or the time is up
      security: [{operator: []}, {session: []}]
      parameters:
        - $ref: "#/components/parameters/id"
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Wait"}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}
        default: {$ref: "#/components/responses/Failure"}
components:
  securitySchemes:
    operator: {type: http, scheme: bearer, description: The server's token.}
    session: {type: http, scheme: bearer, description: The token of one session.}
  responses:
    Failure:
      description: >-
        400 for a body that cannot be read, an unknown parameter, or an errno that is not listed here; 401 without a valid token; 403 for a
        policy, EROFS, a foreign Host or Origin, or a route beyond a session's token; 404 for what is missing, hidden, or in a workspace
        that was deleted meanwhile; 409 for EEXIST, ENOTEMPTY, EBUSY, ESTALE, an id in use or a conflict; 413 for a body or a read over
        --max-body, or a config over 1 MiB; 422 for a wrong value or config; 429 over a limit, or after a minute's wait for the room that
        large bodies share; 499 if the call was cancelled; 507 if a mount is full.
      content: {application/json: {schema: {$ref: "#/components/schemas/Failure"}}}
  parameters:
    workspace: {name: workspace, in: path, required: true, schema: {type: string}}
    session: {name: session, in: path, required: true, schema: {type: string}}
    name: {name: name, in: path, required: true, schema: {type: string}}
    id: {name: id, in: path, required: true, schema: {type: string}}
    tool: {name: tool, in: path, required: true, schema: {type: string, enum: [shell, read, write, edit, ls, glob, grep, changes]}}
    call:
      name: call
      in: path
      required: true
      schema:
        type: string
        enum: [append, create, exists, getxattr, is_dir, is_file, list_files, listxattr, mkdir, pwrite, read, readdir,
          readlink, removexattr, rename, rmdir, setattr, setxattr, stat, symlink, truncate, unlink, write]
    session_id: {name: session_id, in: query, schema: {type: string}, description: "Without it, the token's session or the default one."}
    path: {name: path, in: query, required: true, schema: {type: string}}
    range: {name: Range, in: header, schema: {type: string}, example: bytes=0-1023}
    content_range: {name: Content-Range, in: header, schema: {type: string}, example: bytes 1024-2047/*}
    explain: {name: explain, in: query, schema: {type: boolean}, description: "Gives the outcome; nothing runs or is asked."}
    stream: {name: stream, in: query, schema: {type: boolean}, description: "Sends NDJSON as the output comes, and then the usual reply."}
    background: {name: background, in: query, schema: {type: boolean}, description: "Returns a job. The last 1024, or 128 MiB of them, are kept."}
    all: {name: all, in: query, schema: {type: boolean}, description: "Also answered asks, or the files that git ignores."}
    patch: {name: patch, in: query, schema: {type: boolean}, description: "Gives the patch."}
    denied: {name: denied, in: query, schema: {type: boolean}, description: "Only refusals."}
    approver: {name: approver, in: query, schema: {type: boolean}, description: "Calls are held while you listen."}
  schemas:
    Config:
      type: object
      description: The keys of mirage.yaml, or of one of its profiles.
    Failure:
      type: object
      required: [detail]
      properties:
        detail: {type: string}
        errno: {type: string}
        refusal: {$ref: "#/components/schemas/Refusal"}
    Refusal:
      type: object
      required: [kind, reason, policy, scope]
      properties:
        kind: {type: string, enum: [deny, pending, failed]}
        reason: {type: string}
        policy: {type: string}
        scope: {type: string, enum: [command, operand]}
        ask_id: {type: string}
        rule: {type: string}
    Health:
      type: object
      required: [status, workspaces, uptime_s]
      properties:
        status: {type: string}
        workspaces: {type: integer}
        uptime_s: {type: number}
    NewWorkspace:
      type: object
      required: [config]
      properties:
        id: {type: string}
        config: {$ref: "#/components/schemas/Config"}
    Copy:
      type: object
      properties:
        id: {type: string}
        override: {$ref: "#/components/schemas/Config"}
    Workspace:
      type: object
      required: [id, mode, created_at, mounts, sessions]
      properties:
        id: {type: string}
        mode: {type: string}
        created_at: {type: string, format: date-time}
        mounts: {type: array, items: {$ref: "#/components/schemas/Mount"}}
        sessions: {type: array, items: {$ref: "#/components/schemas/Session"}}
        withheld: {type: array, items: {type: string}}
    Mount:
      type: object
      required: [prefix, mode]
      properties:
        prefix: {type: string}
        mode: {type: string}
    Cancelled:
      type: object
      required: [cancelled]
      properties:
        cancelled: {type: integer}
    NewSession:
      type: object
      properties:
        session_id: {type: string}
        profile: {type: string}
        mounts: {type: object, additionalProperties: {type: string, enum: [read, write, exec]}}
        token: {type: boolean}
    SessionPatch:
      type: object
      required: [profile]
      properties:
        profile: {type: string}
    Session:
      type: object
      required: [session_id, cwd]
      properties:
        session_id: {type: string}
        profile: {type: string}
        mounts: {type: object, additionalProperties: {type: string, enum: [read, write, exec]}}
        cwd: {type: string}
        token: {type: string}
    Line:
      type: object
      required: [command]
      properties:
        command: {type: string}
        stdin: {type: string}
        cwd: {type: string}
        runtime: {type: string}
        record: {type: boolean}
    LineResult:
      type: object
      required: [kind, exit_code, stdout, stderr, refusal]
      properties:
        kind: {type: string, enum: [io]}
        exit_code: {type: integer}
        stdout: {type: string}
        stderr: {type: string}
        refusal: {anyOf: [{$ref: "#/components/schemas/Refusal"}, {type: "null"}]}
    LineExplanation:
      type: object
      required: [outcome, runtime, commands]
      properties:
        outcome: {type: string, enum: [allow, ask, deny]}
        policy: {type: string}
        rule: {type: string}
        reason: {type: string}
        runtime: {type: string}
        commands: {type: array, items: {type: object}}
    StreamPart:
      type: object
      required: [kind, data]
      properties:
        kind: {type: string, enum: [stdout, stderr, error]}
        data: {type: string}
    Job:
      type: object
      required: [job_id, workspace_id, session_id, command, status]
      properties:
        job_id: {type: string}
        workspace_id: {type: string}
        session_id: {type: string}
        command: {type: string}
        status: {type: string, enum: [running, done, cancelled, failed]}
        result: {$ref: "#/components/schemas/LineResult"}
        error: {type: string}
    Wait:
      type: object
      properties:
        timeout_s: {type: number}
    FileCall:
      type: object
      required: [path]
      properties:
        path: {type: string}
        target: {type: string}
        name: {type: string}
        data: {type: string, contentEncoding: base64}
        offset: {type: integer}
        length: {type: integer}
        parents: {type: boolean}
        mode: {type: integer}
        mtime: {type: string, format: date-time}
    FileResult:
      type: object
      properties:
        data: {type: string, contentEncoding: base64}
        names: {type: array, items: {type: string}}
        target: {type: string}
        result: {type: boolean}
        stat: {$ref: "#/components/schemas/FileStat"}
    FileStat:
      type: object
      required: [type, size, mode, mtime]
      properties:
        type: {type: string, enum: [file, directory, other]}
        size: {type: integer}
        mode: {type: integer}
        mtime: {type: string, format: date-time}
    FileExplanation:
      type: object
      required: [outcome]
      properties:
        outcome: {type: string, enum: [allow, ask, deny, read-only]}
        reason: {type: string}
        policy: {type: string}
        rule: {type: string}
        source: {type: string}
    Tool:
      type: object
      required: [name, description, access, input_schema]
      properties:
        name: {type: string}
        description: {type: string}
        access: {type: string, enum: [read, write, run]}
        input_schema: {type: object}
    ToolResult:
      type: object
      required: [text, is_error]
      properties:
        text: {type: string}
        is_error: {type: boolean}
        refusal: {$ref: "#/components/schemas/Refusal"}
    Ask:
      type: object
      required: [id, session_id, tool, resource, caller, hook, paths, reason, questions, created, outcome]
      properties:
        id: {type: string}
        session_id: {type: string}
        tool: {type: string}
        resource: {type: string}
        caller: {type: object}
        hook: {type: string}
        call: {type: string}
        command: {type: string}
        argv: {type: array, items: {type: string}}
        cwd: {type: string}
        paths: {type: array, items: {type: string}}
        reason: {type: string}
        questions: {type: array, items: {type: object}}
        changes: {type: array, items: {$ref: "#/components/schemas/Change"}}
        created: {type: string, format: date-time}
        deadline: {type: string, format: date-time}
        outcome: {type: string, enum: [pending, allow, deny]}
        scope: {type: string, enum: [once, session]}
        note: {type: string}
        updated_input: {type: string}
        detail: {type: string}
        is_host: {type: boolean}
        save: {type: boolean}
        rules: {type: array, items: {type: string}, description: What a saved answer adds to the configuration.}
    Change:
      type: object
      required: [kind, path]
      properties:
        kind: {type: string, enum: [M, A, D]}
        path: {type: string}
        before: {anyOf: [{type: string, contentEncoding: base64}, {type: "null"}]}
        after: {anyOf: [{type: string, contentEncoding: base64}, {type: "null"}]}
    ChangeRequest:
      type: object
      properties:
        paths: {type: array, items: {type: string}}
        force: {type: boolean}
        to: {type: string, description: "A checkpoint, for a rollback."}
    Changed:
      type: object
      required: [changed]
      properties:
        changed: {type: integer}
        side_refs: {type: array, items: {type: object}}
        run: {type: string}
        not_kept: {type: array, items: {type: string}}
        withdrawn: {type: array, items: {type: string}}
    Answer:
      type: object
      required: [answer]
      properties:
        answer: {type: string, enum: [allow, deny]}
        save: {type: boolean, description: Write the rule to mirage.local.yaml.}
        scope: {type: string, enum: [once, session]}
        note: {type: string}
