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
    updated_at timestamp with time zone
);
CREATE TABLE public.integrations (
    id bigint NOT NULL,
    provider character varying(255) NOT NULL,
    name character varying(255) NOT NULL,
    created_at timestamp with time zone,
    updated_at timestamp with time zone
);
CREATE SEQUENCE public.integrations_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.integrations_id_seq OWNED BY public.integrations.id;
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
ALTER TABLE ONLY public.notes ALTER COLUMN id SET DEFAULT nextval('public.notes_id_seq'::regclass);
INSERT INTO public.integration_mappings VALUES (1, '001Ab', 'notes', '1', 9223372036854775807, NULL, '2027-01-02 03:04:05.678901+00', '2027-01-02 03:04:05.678901+00');
INSERT INTO public.integration_mappings VALUES (1, '001AB', 'notes', '2', NULL, NULL, '2027-01-02 03:04:05.678901+00', '2027-01-02 03:04:05.678901+00');
INSERT INTO public.integration_mappings VALUES (1, '😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀', 'notes', '9007199254740993', NULL, NULL, '2027-01-02 03:04:05.678901+00', '2027-01-02 03:04:05.678901+00');
INSERT INTO public.integration_mappings VALUES (2, '001Ab', 'parts', '["-7","\"<é>\\","00fe"]', NULL, NULL, '2027-01-02 03:04:05.678901+00', '2027-01-02 03:04:05.678901+00');
INSERT INTO public.integration_mappings VALUES (1, 'dangling', 'notes', '99', NULL, NULL, '2027-01-02 03:04:05.678901+00', '2027-01-02 03:04:05.678901+00');
INSERT INTO public.integration_mappings VALUES (1, '001Ab ', 'notes', '1', NULL, NULL, '2027-01-02 03:04:05.678902+00', '2027-01-02 03:04:05.678902+00');
INSERT INTO public.integration_mappings VALUES (2, '001Ab', 'notes', '2', NULL, NULL, '2027-01-02 03:04:05.678902+00', '2027-01-02 03:04:05.678902+00');
INSERT INTO public.integration_mappings VALUES (1, 'deleted', 'notes', '3', 30, '2027-01-02 03:04:05.678902+00', '2027-01-02 03:04:05.678901+00', '2027-01-02 03:04:05.678902+00');
INSERT INTO public.integration_mappings VALUES (1, 'unseen', 'notes', '', 20, '2027-01-02 03:04:05.678902+00', '2027-01-02 03:04:05.678902+00', '2027-01-02 03:04:05.678902+00');
INSERT INTO public.integrations VALUES (1, 'zendesk', 'acme', '2027-01-02 03:04:05.678901+00', '2027-01-02 03:04:05.678901+00');
INSERT INTO public.integrations VALUES (2, 'zendesk', 'Globex é', '2027-01-02 03:04:05.678901+00', '2027-01-02 03:04:05.678901+00');
INSERT INTO public.notes VALUES (1, 'one', NULL);
INSERT INTO public.notes VALUES (2, 'two', NULL);
INSERT INTO public.notes VALUES (9007199254740993, 'big', NULL);
INSERT INTO public.notes VALUES (3, 'three', '2027-01-02 03:04:05.678902+00');
INSERT INTO public.parts VALUES (-7, '"<é>\', '\x00fe', 'part');
SELECT pg_catalog.setval('public.integrations_id_seq', 2, true);
SELECT pg_catalog.setval('public.notes_id_seq', 3, true);
ALTER TABLE ONLY public.integration_mappings
    ADD CONSTRAINT integration_mappings_pkey PRIMARY KEY (integration_id, external_id, internal_type);
ALTER TABLE ONLY public.integrations
    ADD CONSTRAINT integrations_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.notes
    ADD CONSTRAINT notes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.parts
    ADD CONSTRAINT parts_pkey PRIMARY KEY (tenant, code, hash);
CREATE INDEX idx_integration_mappings_row ON public.integration_mappings USING btree (internal_id, internal_type, tombstoned_at);
CREATE UNIQUE INDEX idx_integrations_provider_name ON public.integrations USING btree (provider, name);
