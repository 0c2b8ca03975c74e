export const VERDICT_TYPE = 'application/vnd.imgbuild.verdict.v1+json';
