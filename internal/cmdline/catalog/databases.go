package catalog

import "strings"

var databases = []entry{
	{
		names: "psql pgcli", language: SQL, code: "c", reads: "f", writes: "o L", inspects: "-l|--list !-c|-f",
		options: "c|command= f|file= d|dbname= h|host= p|port= U|username= v|set|variable= o|output= L|log-file= F|field-separator= P|pset=",
	},
	{names: "mysql mariadb mycli mysqlsh", options: "e|execute= init-command= h|host= P|port= u|user= p|password? D|database= S|socket=", language: SQL, code: "e init-command"},
	{names: "sqlite duckdb litecli", options: "- c|cmd|s= init= separator= newline= nullvalue=", language: SQL, code: "c", more: sqlAfterFirst},
	{names: "sqlcmd osql isql", options: "Q|query= q= S= U= P= d= i= o=", language: SQL, code: "Q q"},
	{names: "clickhouse-client clickhouse snowsql snow", options: "! q|query= h|host= u|user= d|database=", language: SQL, code: "q"},
	{names: "cqlsh trino presto hive beeline spark-sql impala-shell", options: "! e|execute= q|query= u= p= k= f=", language: SQL, code: "e q"},
	{names: "usql vsql ysqlsh crate", options: "c|command=", language: SQL, code: "c"},
	{names: "sqlplus db2 cypher-shell", options: "! u= p= a= d=", language: SQL, more: sqlInOperands},
	{names: "cockroach", options: "! e|execute=", language: SQL, code: "e", destroys: harms{{destroysData, "node decommission"}}},
	{names: "influx influxdb3", options: "- ! execute=", traits: manages, language: SQL, code: "execute", spares: "config"},
	{names: "mongo mongosh", options: "! eval= host= port= u|username= p|password=", language: Mongo, code: "eval"},
	{
		names: "redis-cli valkey-cli keydb-cli", language: Redis, more: redis,
		options: "+ ! h= p= a|pass= n= u= s= r= i= d= t= user= pattern= cacert= cert= key= sni= eval= rdb= count=",
		destroys: harms{
			{destroysData, "flushall|flushdb|del|unlink|swapdb|xtrim|ltrim|ft.dropindex|replicaof|slaveof, script|function flush, " +
				"function delete, cluster reset|flushslots|forget, acl deluser, xgroup destroy, debug reload|flushall, --cluster=del-node, --cluster=call ~flushall|flushdb"},
			{stopsPrograms, "shutdown, debug segfault|crash*"},
		},
		spares: "replicaof|slaveof no",
	},
	{names: "dropdb dropuser pg_dropcluster pg_resetwal pg_resetxlog pg_archivecleanup", destroys: harms{{destroysData, always}}, spares: "-n, -V|--version"},
	{names: "pg_restore", options: "c|clean d|dbname= f|file= l|list h|host= U|username= p|port= j|jobs=", destroys: harms{{destroysData, "-c !-f !-l"}}},
	{names: "pg_ctl pg_ctlcluster", options: "D|pgdata= m|mode=", destroys: harms{{stopsPrograms, "~kill, ~stop -m=i*"}}},
	{names: "mysqladmin mariadb-admin", options: "u|user= p|password? h|host= P|port=", destroys: harms{{destroysData, "drop"}, {stopsPrograms, "shutdown"}}},
	{names: "mysqlimport", options: "d|delete u|user= p|password? h|host=", destroys: harms{{destroysData, "-d"}}},
	{names: "mongorestore mongoimport", destroys: harms{{destroysData, "--drop"}}},
	{names: "etcdctl", traits: manages, destroys: harms{{destroysData, "compact|compaction, lease revoke"}}},
	{names: "nodetool", destroys: harms{{destroysData, "decommission|removenode|assassinate|clearsnapshot|truncatehints"}}},
	{names: "kafka-topics kafka-topics.sh kafka-consumer-groups kafka-consumer-groups.sh", destroys: harms{{destroysData, "--delete*, --reset-offsets --execute"}}},
	{names: "kafka-delete-records kafka-delete-records.sh kafka-streams-application-reset", destroys: harms{{destroysData, always}}},
	{names: "rabbitmqctl rabbitmqadmin", destroys: harms{{destroysData, "reset|force_reset|delete|delete_*|purge|purge_*|forget_cluster_node"}}},
	{names: "rpk nats pulsar-admin cbt pscale neonctl neon turso atlas neo4j-admin couchbase-cli", traits: manages, destroys: harms{{destroysData, "schema clean, ... deleteall*|deletetable|trim-prefix"}}},
	{names: "bq", options: "! project_id= location= format=", traits: Far | manages, language: SQL, more: sqlAfterFirst, destroys: harms{{destroysData, "load|query --replace, cp -f|--force"}}},

	{names: "prisma", destroys: harms{{destroysData, "migrate reset, db push --force-reset|--accept-data-loss"}}, language: SQL},
	{names: "rails rake", traits: HasVerbs, destroys: harms{{destroysData, "~db:drop*|db:reset|db:purge*|db:truncate_all|db:schema:load|db:structure:load|db:migrate:reset|db:seed:replant|db:rollback"}},
		sub: []entry{{names: "runner r", more: func(c *call) { c.addCode(Backtick, c.Operands) }}}},
	{names: "manage.py django-admin django", options: "c|command=", language: Script, code: "c", more: noInput, destroys: harms{{destroysData, "flush|reset_db|reset_schema, migrate _ zero"}}},
	{names: "artisan", destroys: harms{{destroysData, "migrate:fresh|migrate:reset|migrate:refresh|migrate:rollback|db:wipe"}}, spares: "--pretend"},
	{names: "alembic flask", destroys: harms{{destroysData, "downgrade, db downgrade"}}, spares: "--sql"},
	{names: "flyway", options: "-", destroys: harms{{destroysData, "~clean|undo"}}},
	{names: "liquibase", destroys: harms{{destroysData, "~dropall|drop-all|rollback|rollback-count|rollbackcount|rollback-to-date"}}},
	{names: "mix", destroys: harms{{destroysData, "ecto.drop|ecto.reset|ecto.rollback"}}},
	{names: "sequelize sequelize-cli knex typeorm drizzle-kit", destroys: harms{{destroysData, "db:drop|db:migrate:undo*|db:seed:undo*|migrate:rollback|schema:drop|drop, push --force"}}},
	{names: "migrate goose dbmate sqlx diesel", options: "- path= database= source= dir=", destroys: harms{{destroysData, "~drop|reset|down"}}},
	{names: "wp drush", destroys: harms{{destroysData, "db drop|reset|clean, site empty|delete, _ delete, sql-drop|sql:drop"}}},
}

func noInput(c *call) {
	if c.operand(0) != "shell" {
		c.Input = 0
	}
}

func sqlInOperands(c *call) { c.addCode(SQL, c.Operands) }
func sqlAfterFirst(c *call) { c.addCode(SQL, c.operandsFrom(1)) }

func (c *call) addCode(language Language, programs []string) {
	if !c.rehearsal && len(programs) > 0 {
		c.Code = append(c.Code, Code{language, strings.Join(programs, "\n;")})
	}
}

func redis(c *call) {
	script := strings.ToLower(c.operand(1))
	if strings.EqualFold(c.operand(0), "eval") && fits("*flushall*|*flushdb*|*'del'*|*\"del\"*|*unlink*", script) {
		c.harm(c.name+" eval", destroysData)
	}
}
