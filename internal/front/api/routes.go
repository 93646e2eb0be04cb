package api

import "strings"

// An audience is who may call a route.
type audience int

const (
	operator audience = iota // the holder of the server's token
	sessions                 // also the holder of a session's token, for that session
	anyone
)

type route struct {
	// spelling is a pattern of http.ServeMux, and after any "?" the parameters that the route takes.
	spelling string
	audience audience
	handle   func(*request) error
}

func (r route) pattern() string {
	pattern, _, _ := strings.Cut(r.spelling, "?")
	return pattern
}

func (r route) parameters() []string {
	_, names, _ := strings.Cut(r.spelling, "?")
	return strings.FieldsFunc(names, func(c rune) bool { return c == '&' })
}

const inWorkspace = " /v1/workspaces/{workspace}"

// workspaceRoutes are those that the control socket has too.
func workspaceRoutes() []route {
	return []route{
		{"GET /v1/health", anyone, health},
		{"GET /v1/workspaces", operator, listWorkspaces},
		{"GET" + inWorkspace, operator, getWorkspace},
		{"POST" + inWorkspace + "/cancel?session_id", sessions, cancelCalls},
		{"POST" + inWorkspace + "/kill?session_id", sessions, cancelCalls},

		{"POST" + inWorkspace + "/sessions", operator, createSession},
		{"GET" + inWorkspace + "/sessions", operator, listSessions},
		{"PATCH" + inWorkspace + "/sessions/{session}", operator, patchSession},
		{"DELETE" + inWorkspace + "/sessions/{session}", operator, deleteSession},

		{"POST" + inWorkspace + "/shell?session_id&explain&stream&background", sessions, runLine},
		{"POST" + inWorkspace + "/vfs/{call}?session_id&explain", sessions, callFile},
		{"GET" + inWorkspace + "/file?session_id&path", sessions, downloadFile},
		{"PUT" + inWorkspace + "/file?session_id&path", sessions, uploadFile},
		{"GET" + inWorkspace + "/tools?session_id", sessions, listTools},
		{"POST" + inWorkspace + "/tools/{tool}?session_id", sessions, callTool},
		{"POST" + inWorkspace + "/mcp?session_id", sessions, serveMCP},
		{"GET" + inWorkspace + "/mcp?session_id", sessions, noMCPStream},

		{"GET" + inWorkspace + "/asks?all", operator, listAsks},
		{"GET" + inWorkspace + "/asks/events?approver", operator, streamAsks},
		{"GET" + inWorkspace + "/asks/{id}", operator, getAsk},
		{"POST" + inWorkspace + "/asks/{id}", operator, answerAsk},
		{"POST" + inWorkspace + "/stage", operator, manageStage},

		{"GET" + inWorkspace + "/changes?all&patch", operator, getStaged},
		{"POST" + inWorkspace + "/changes/{action}", operator, changeStaged},
		{"GET" + inWorkspace + "/runs", operator, listRuns},
		{"GET" + inWorkspace + "/runs/{run}", operator, getRun},
		{"GET" + inWorkspace + "/runs/{run}/changes?all&patch", operator, getRunsChanges},
		{"POST" + inWorkspace + "/runs/{run}/rollback", operator, rollBack},
		{"GET" + inWorkspace + "/log?denied", operator, getLog},
		{"GET /v1/jobs", sessions, listJobs},
		{"GET /v1/jobs/{id}", sessions, getJob},
		{"DELETE /v1/jobs/{id}", sessions, cancelJob},
		{"POST /v1/jobs/{id}/wait", sessions, waitForJob},
	}
}

func serverRoutes() []route {
	return []route{
		{"POST /v1/shutdown", operator, shutDown},
		{"GET /v1/metrics", operator, serveMetrics},
		{"POST /v1/workspaces", operator, createWorkspace},
		{"DELETE" + inWorkspace, operator, deleteWorkspace},
		{"POST" + inWorkspace + "/close", operator, deleteWorkspace},
		{"PUT" + inWorkspace + "/profiles/{name}", operator, putProfile},
		{"POST" + inWorkspace + "/clone", operator, cloneWorkspace},
		{"GET" + inWorkspace + "/snapshot", operator, getSnapshot},
		{"POST /v1/workspaces/load", operator, loadWorkspace},
	}
}
