SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.integration_mappings (
    integration_id bigint NOT NULL,
    external_id text NOT NULL COLLATE pg_catalog."C",
    internal_type character varying(255) NOT NULL COLLATE pg_catalog."C",
    internal_id character varying(255) NOT NULL COLLATE pg_catalog."C",
    version bigint,
    tombstoned_at timestamp with time zone,
    created_at timestamp with time zone,
    updated_at timestamp with time zone,
    row_created_at bigint,
    tombstone_reason character varying(16),
    merged_into text COLLATE pg_catalog."C",
    patches text,
    sweep bigint
);
CREATE TABLE public.integrations (
    id bigint NOT NULL,
    provider character varying(255) NOT NULL,
    name character varying(255) NOT NULL,
    created_at timestamp with time zone,
    updated_at timestamp with time zone,
    models text,
    models_revision bigint
);
CREATE SEQUENCE public.integrations_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.integrations_id_seq OWNED BY public.integrations.id;
CREATE TABLE public.issues (
    id bigint NOT NULL,
    title text,
    status text,
    owner text,
    created_at timestamp with time zone,
    deleted_at timestamp with time zone
);
CREATE SEQUENCE public.issues_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.issues_id_seq OWNED BY public.issues.id;
CREATE TABLE public.jobs (
    id bigint NOT NULL,
    sweep text
);
CREATE SEQUENCE public.jobs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.jobs_id_seq OWNED BY public.jobs.id;
CREATE TABLE public.notes (
    id bigint NOT NULL,
    title text,
    deleted_at timestamp with time zone
);
CREATE SEQUENCE public.notes_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.notes_id_seq OWNED BY public.notes.id;
CREATE TABLE public.parts (
    tenant bigint NOT NULL,
    code character varying(20) NOT NULL,
    hash bytea NOT NULL,
    title text
);
ALTER TABLE ONLY public.integrations ALTER COLUMN id SET DEFAULT nextval('public.integrations_id_seq'::regclass);
ALTER TABLE ONLY public.issues ALTER COLUMN id SET DEFAULT nextval('public.issues_id_seq'::regclass);
ALTER TABLE ONLY public.jobs ALTER COLUMN id SET DEFAULT nextval('public.jobs_id_seq'::regclass);
ALTER TABLE ONLY public.notes ALTER COLUMN id SET DEFAULT nextval('public.notes_id_seq'::regclass);
INSERT INTO public.integration_mappings VALUES (1, '001Ab', 'notes', '1', 9223372036854775807, NULL, '2027-01-02 03:04:05.678901+00', '2027-01-02 03:04:05.678901+00', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.integration_mappings VALUES (1, '001AB', 'notes', '2', NULL, NULL, '2027-01-02 03:04:05.678901+00', '2027-01-02 03:04:05.678901+00', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.integration_mappings VALUES (1, 'dangling', 'notes', '99', NULL, NULL, '2027-01-02 03:04:05.678901+00', '2027-01-02 03:04:05.678901+00', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.integration_mappings VALUES (1, '😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀', 'notes', '9007199254740993', NULL, NULL, '2027-01-02 03:04:05.678901+00', '2027-01-02 03:04:05.678901+00', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.integration_mappings VALUES (2, '001Ab', 'parts', '["-7","\"<é>\\","00fe"]', NULL, NULL, '2027-01-02 03:04:05.678901+00', '2027-01-02 03:04:05.678901+00', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.integration_mappings VALUES (1, '001Ab ', 'notes', '1', NULL, NULL, '2027-01-02 03:04:05.678901+00', '2027-01-02 03:04:05.678901+00', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.integration_mappings VALUES (2, '001Ab', 'notes', '2', NULL, NULL, '2027-01-02 03:04:05.678901+00', '2027-01-02 03:04:05.678901+00', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.integration_mappings VALUES (1, 'deleted', 'notes', '3', 30, '2027-01-02 03:04:05.678901+00', '2027-01-02 03:04:05.678901+00', '2027-01-02 03:04:05.678901+00', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.integration_mappings VALUES (1, 'unseen', 'notes', '', 20, '2027-01-02 03:04:05.678901+00', '2027-01-02 03:04:05.678901+00', '2027-01-02 03:04:05.678901+00', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.integration_mappings VALUES (3, 'unlisted', 'issues', '1', 40, '2027-01-02 03:04:05.678901+00', '2027-01-02 03:04:05.678901+00', '2027-01-02 03:04:05.678901+00', 1798859045678901, 'unlisted', NULL, NULL, NULL);
INSERT INTO public.integration_mappings VALUES (3, 'merged twice', 'issues', '', NULL, '9000-01-01 00:00:00+00', '2027-01-02 03:04:05.678901+00', '2027-01-02 03:04:05.678901+00', NULL, 'merged', 'merged é😀', NULL, NULL);
INSERT INTO public.integration_mappings VALUES (3, 'merged é😀', 'issues', '', NULL, '9000-01-01 00:00:00+00', '2027-01-02 03:04:05.678901+00', '2027-01-02 03:04:05.678901+00', NULL, 'merged', 'survivor', NULL, NULL);
INSERT INTO public.integration_mappings VALUES (3, 'lost', 'issues', '', 50, '2027-01-02 03:04:05.678901+00', '2027-01-02 03:04:05.678901+00', '2027-01-02 03:04:05.678901+00', NULL, 'lost', NULL, NULL, NULL);
INSERT INTO public.integration_mappings VALUES (3, 'unseen', 'issues', '5', NULL, NULL, '2027-01-02 03:04:05.678901+00', '2027-01-02 03:04:05.678901+00', 1798859045678901, NULL, NULL, NULL, 4276548313896135626);
INSERT INTO public.integration_mappings VALUES (3, 'patched', 'issues', '2', 30, NULL, '2027-01-02 03:04:05.678901+00', '2027-01-02 03:04:05.678901+00', 1798859045678901, NULL, NULL, '{"":10,"status":20,"title":30}', NULL);
INSERT INTO public.integration_mappings VALUES (3, 'replaced', 'issues', '7', NULL, NULL, '2027-01-02 03:04:05.678901+00', '2027-01-02 03:04:05.678901+00', 1798859045678901, NULL, NULL, NULL, NULL);
INSERT INTO public.integration_mappings VALUES (3, 'seen', 'issues', '4', NULL, NULL, '2027-01-02 03:04:05.678901+00', '2027-01-02 03:04:05.678901+00', 1798859045678901, NULL, NULL, NULL, NULL);
INSERT INTO public.integration_mappings VALUES (3, 'survivor', 'issues', '3', NULL, NULL, '2027-01-02 03:04:05.678901+00', '2027-01-02 03:04:05.678901+00', 1798859045678901, NULL, NULL, NULL, NULL);
INSERT INTO public.integration_mappings VALUES (3, 'taker', 'issues', '6', NULL, NULL, '2027-01-02 03:04:05.678901+00', '2027-01-02 03:04:05.678901+00', 1798859045678901, NULL, NULL, NULL, NULL);
INSERT INTO public.integrations VALUES (1, 'zendesk', 'acme', '2027-01-02 03:04:05.678901+00', '2027-01-02 03:04:05.678901+00', '{"notes":{"table":"notes","schema":"","key":[{"column":"id","form":"integer"}],"deleted_at":"deleted_at"}}', 6420504085671790034);
INSERT INTO public.integrations VALUES (2, 'zendesk', 'Globex é', '2027-01-02 03:04:05.678901+00', '2027-01-02 03:04:05.678901+00', '{"notes":{"table":"notes","schema":"","key":[{"column":"id","form":"integer"}],"deleted_at":"deleted_at"},"parts":{"table":"parts","schema":"","key":[{"column":"tenant","form":"integer"},{"column":"code","form":"text"},{"column":"hash","form":"bytes"}]}}', 9050635545674049965);
INSERT INTO public.integrations VALUES (3, 'zendesk', 'initech', '2027-01-02 03:04:05.678901+00', '2027-01-02 03:04:05.678901+00', '{"issues":{"table":"issues","schema":"","key":[{"column":"id","form":"integer"}],"created_at":"created_at","created_unit":1000000000,"created_form":"instant","deleted_at":"deleted_at"}}', 3488134122557648940);
INSERT INTO public.issues VALUES (1, 'unlisted', '', '', '2027-01-02 03:04:05.678901+00', '2027-01-02 03:04:05.678901+00');
INSERT INTO public.issues VALUES (2, 'at 30', 'at 20', 'at 10', '2027-01-02 03:04:05.678901+00', NULL);
INSERT INTO public.issues VALUES (3, 'survivor', '', '', '2027-01-02 03:04:05.678901+00', NULL);
INSERT INTO public.issues VALUES (4, 'seen', '', '', '2027-01-02 03:04:05.678901+00', NULL);
INSERT INTO public.issues VALUES (5, 'unseen', '', '', '2027-01-02 03:04:05.678901+00', NULL);
INSERT INTO public.issues VALUES (6, 'taker', '', '', '2027-01-02 03:04:05.678901+00', NULL);
INSERT INTO public.issues VALUES (7, 'the application''s', '', '', '2027-01-02 03:04:06.678901+00', NULL);
INSERT INTO public.jobs VALUES (1, '{"integration_id":"3","type":"issues","mark":"4276548313896135626","marked":6}');
INSERT INTO public.notes VALUES (1, 'one', NULL);
INSERT INTO public.notes VALUES (2, 'two', NULL);
INSERT INTO public.notes VALUES (9007199254740993, 'big', NULL);
INSERT INTO public.notes VALUES (3, 'three', '2027-01-02 03:04:05.678901+00');
INSERT INTO public.parts VALUES (-7, '"<é>\', '\x00fe', 'part');
SELECT pg_catalog.setval('public.integrations_id_seq', 3, true);
SELECT pg_catalog.setval('public.issues_id_seq', 7, true);
SELECT pg_catalog.setval('public.jobs_id_seq', 1, true);
SELECT pg_catalog.setval('public.notes_id_seq', 3, true);
ALTER TABLE ONLY public.integration_mappings
    ADD CONSTRAINT integration_mappings_pkey PRIMARY KEY (integration_id, external_id, internal_type);
ALTER TABLE ONLY public.integrations
    ADD CONSTRAINT integrations_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.issues
    ADD CONSTRAINT issues_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.notes
    ADD CONSTRAINT notes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.parts
    ADD CONSTRAINT parts_pkey PRIMARY KEY (tenant, code, hash);
CREATE INDEX idx_integration_mappings_row ON public.integration_mappings USING btree (internal_id, internal_type, tombstoned_at);
CREATE UNIQUE INDEX idx_integrations_provider_name ON public.integrations USING btree (provider, name);
